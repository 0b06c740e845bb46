"""Invented training results, for testing the report without training."""

import numpy as np

from trainer.evaluation import results as r

CLASSES = ["II", "III", "IV", "V"]
NUMBER_SCORE = r.NumberScore(48, 17.26, 14.04, 19.5, 0.714, 81.0)
CLASS_SCORE = r.ClassScore(
    60, 0.81, 0.65, 0.52, 0.83, 0.25, 9, 1.1, 0.44,
    [[15, 4, 0, 0], [5, 14, 2, 0], [1, 4, 8, 2], [0, 0, 3, 2]],
)  # fmt: skip


def strip_row(bored_m, chainage_m, ucs_mpa=100.0, target="ucs_mpa", **changes):
    fields = {
        "fpi": ucs_mpa / 3,
        "tpi": 3 * ucs_mpa,
        "speed_mm_min": 50.0,
        "weak_ground": False,
        "high_friction": False,
        "familiar": True,
        "group": "AB"[int(ucs_mpa > 100)],
        "rock_class": "II" if ucs_mpa > 100 else "III",
        "numbers": {target: (ucs_mpa, 0.75 * ucs_mpa, 1.3 * ucs_mpa)},
    }
    return r.StripRow(bored_m=bored_m, chainage_m=chainage_m, **fields | changes)


def invented_results(metres=300, target="ucs_mpa", **changes):
    rng = np.random.default_rng(0)
    strengths = (100 + 50 * np.sin(np.arange(metres) / 40) + rng.normal(0, 5, metres)).tolist()
    strip = [strip_row(m + 1.0, 53_000 - m - 0.5, ucs, target) for m, ucs in enumerate(strengths)]
    sampled = [(row, row.numbers[target][0] * rng.lognormal(0, 0.2)) for row in strip[::5]]
    number = r.TargetResult(
        name=target,
        kind="number",
        use=True,
        verdict="Expect an error of 17 %.",
        label_count=len(sampled),
        method="ridge",
        score=NUMBER_SCORE,
        chance=0.001,
        methods=[
            r.MethodRow("ridge", "Ridge regression", "method", NUMBER_SCORE, chosen=True),
            r.MethodRow(
                "median", "The median", "baseline", r.NumberScore(48, 44.4, 33, 41, -0.1, None)
            ),
        ],
        forward=[
            r.ForwardPoint(row.bored_m, row.chainage_m, measured, *row.numbers[target])
            for row, measured in sampled
        ],
        labels=[r.LabelPoint(row.bored_m, row.chainage_m, measured) for row, measured in sampled],
    )
    rock_class = r.TargetResult(
        name="rock_class",
        kind="class",
        use=True,
        verdict="Right two times in three.",
        label_count=metres,
        score=CLASS_SCORE,
        methods=[r.MethodRow("logistic", "Logistic regression", "method", CLASS_SCORE, True)],
        classes=CLASSES,
        labels=[r.LabelPoint(row.bored_m, row.chainage_m, row.rock_class) for row in strip],
    )
    grouping = r.Grouping(
        method="k-means",
        scaling="logistic",
        inputs=["thrust", "torque", "rpm"],
        percentiles=(25.0, 75.0),
        explained_variance=[0.8, 0.17, 0.03],
        components=2,
        silhouettes={2: 0.6, 3: 0.5},
        groups=[
            r.Group("A", 140, {target: (61.0, 88.5)}, {target: 28}),
            r.Group("B", 160, {}, {target: 2}),
        ],
        points=[(row.fpi, rng.normal(), row.group) for row in strip[:2000]],
    )
    fields = {
        "machine": "TBM 1",
        "serial": 1_700_000_000_000,
        "signed": "2023-11-14 22:13",
        "bundle_sha256": "ab" * 32,
        "seed": 0,
        "data_files": ["logs/monday.csv"],
        "metres": metres,
        "from_m": 53_000.0,
        "to_m": 53_000.0 - metres,
        "gap_m": 50.0,
        "targets": {target: number, "rock_class": rock_class},
        "grouping": grouping,
        "dropped_channels": [r.Dropped("hours", "clock-like", "It only ever rises.")],
        "dropped_labels": [r.Dropped("rock.csv, row 7", target, "No boring was recorded there.")],
        "findings": [],
        "strip": strip,
    }
    return r.Results(**fields | changes)
