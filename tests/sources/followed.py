"""A logger's folder with a follower on it, whose clock moves a second at each poll."""

import os

from edge_runtime.site.config import load_site
from edge_runtime.sources.follow import Follower
from tests.support.plc import write_site


class FollowedFolder:
    def __init__(self, place, channels, pattern="", more="", zone="UTC"):
        self.folder, self.now_s, self.bookmark = place / "logs", 0.0, ""
        self.folder.mkdir(exist_ok=True)
        url = f"file://{self.folder / pattern}"
        path = write_site(place / "site", channels, more, url=url, timeout_s=10, frozen_after_s=2)
        path.write_text(path.read_text().replace("[plc]", f'time_zone = "{zone}"\n[plc]'))
        self.site = load_site(path)
        self.times_s, self.rows = [], []
        self.restart()

    def restart(self):
        self.source = Follower(self.site.only(""), lambda: self.now_s)
        self.source.resume(self.folder, self.bookmark)

    def write(self, name, text, mode="ab", encoding="utf-8", changed_s=None):
        path = self.folder / name
        path.parent.mkdir(exist_ok=True)
        with path.open(mode) as file:
            file.write(text if isinstance(text, bytes) else text.encode(encoding))
        if changed_s:
            os.utime(path, (changed_s, changed_s))
        return path

    def poll(self):
        self.now_s += 1
        self.last = reading = self.source.poll()
        self.bookmark = reading.bookmark or self.bookmark
        self.times_s += reading.times_s or []
        self.rows += self.source.codec.decode(reading.rows).tolist()
        return reading

    def catch_up(self):
        while self.poll().rows or self.last.backlog or self.poll().rows:
            pass

    def thrusts(self):
        """Of all rows so far, once no more come."""
        self.catch_up()
        return [round(row[1]) for row in self.rows]
