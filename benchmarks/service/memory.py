"""Resident memory with a model and one viewer, at the start and after many samples."""

from benchmarks.service.rig import (
    FASTEST_S,
    WatchedPlc,
    resident_mib,
    simulated_samples,
    verdict,
    viewers,
)

TARGET_MIB = 100
TARGET_GROWTH = 0.05
_FIRST_SAMPLES = 5000  # two metres, so that packing and inference have run


def measure(rig, samples):
    site = rig.site(FASTEST_S)
    with (
        WatchedPlc(site, simulated_samples()) as plc,
        rig.service(site, rig.new_state()) as service,
        viewers(service.url, 1),
    ):
        sizes_mib, most_mapped_mib = [], 0.0
        for tenth in range(11):
            count = _FIRST_SAMPLES + tenth * (samples - _FIRST_SAMPLES) // 10
            plc.wait_for_polls(count, service.process)
            own_mib, mapped_mib = resident_mib(service.process.pid)
            # The kernel drops idle pages of libraries, which would hide a leak of their size.
            most_mapped_mib = max(mapped_mib, most_mapped_mib)
            sizes_mib.append(own_mib + most_mapped_mib)
    first, last = sizes_mib[0], sizes_mib[-1]
    print(f"Resident memory (target: at most {TARGET_MIB} MiB, then within {TARGET_GROWTH:.0%})")
    print(f"  after {_FIRST_SAMPLES:,} samples: {first:.1f} MiB ({verdict(first <= TARGET_MIB)})")
    print(
        f"  after {samples:,} samples: {last:.1f} MiB, {last / first - 1:+.1%} "
        f"({verdict(last <= first * (1 + TARGET_GROWTH))})"
    )
    print("  at each tenth:", " ".join(f"{size:.1f}" for size in sizes_mib))
