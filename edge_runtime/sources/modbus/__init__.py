"""Modbus over TCP, RTU and RTU over TCP.

An RTU reply does not say which request it answers. So each poll has a short extra read that tells
late, repeated and stray replies apart, and a poll in doubt is dropped.
"""
