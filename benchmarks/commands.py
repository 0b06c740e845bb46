"""Times every command, the Python interface and each page of the cab, on a short and a long drive.

python -m benchmarks.commands [--lengths-m 200 20000] [--only office|forms|machine] [--kit]

The drives are simulated, and the long one is ten times a usual 2 km. Each command is a whole
process, run once with an empty cache unless its line says "again". The forms are the drive's rows
as sites really save them: a tenth of its days, or ten, in one file; and all of it as window rows.
A command that this file does not time is named at the end.
"""

import itertools
import logging
import os
import re
import shlex
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import click
import numpy as np
import polars as pl
import xlsxwriter

from edge_runtime.cli import main as edge_commands
from edge_runtime.site.config import load_site
from tests.support.browser import chromium
from tests.support.plc import free_port
from tests.support.recording import record
from tests.support.service import RunningService
from trainer.cli import commands as trainer_commands
from trainer.logs.logs import read_samples

PROGRAMS = {"tbm-trainer": ["-m", "trainer"], "tbm-edge": ["-m", "edge_runtime"], "python": []}
INTERVAL_S = 60
DATA = "logs --site . --rock rock.csv"
TRAIN = f"tbm-trainer train {DATA} --key keys/site.key --out model"
CALL = "python -c \"import trainer; trainer.{}'logs', site='.'{})\""
OFFICE = {
    "tbm-trainer --help": "tbm-trainer --help",
    "init": "tbm-trainer init logs --out draft",
    "metres": "tbm-trainer metres logs --site . --out m.csv",
    "metres, to xlsx, again": "tbm-trainer metres logs --site . --out m.xlsx",
    "metres --by stroke, again": "tbm-trainer metres logs --site . --by stroke --out s.csv",
    "train, again": TRAIN,
    "predict, again": f"tbm-trainer predict model/model.tbmmodel {DATA} --out p.csv",
    "predict starter, again": "tbm-trainer predict starter logs --site . --out p.csv",
    "report, again": f"tbm-trainer report {DATA} --model model/model.tbmmodel --out ground",
    "import trainer": 'python -c "import trainer"',
    "trainer.metres, again": CALL.format("metres(", ""),
    "trainer.predict, again": CALL.format("predict('model/model.tbmmodel', ", ""),
    "trainer.report, again": CALL.format("report(", ", rock='rock.csv', out='ground'"),
    "trainer.train, again": CALL.format(
        "train(", ", rock='rock.csv', key='keys/site.key', out='second'"
    ),
}
PLACES = "--site . --state state"
PAGES = {
    "overview": "strip",
    "history": "strip",
    "notes": "notes",
    "shift": "shift",
    "diagnostics": "diagnostics",
}
CHINESE = {
    **{"time": "时间", "chainage": "桩号", "stroke": "推进位移", "thrust": "总推力"},
    **{"torque": "刀盘扭矩", "rpm": "刀盘转速", "speed": "推进速度", "penetration": "贯入度"},
}


class Stopwatch:
    def __init__(self):
        self.times_s, self.lines, self.folder = {}, [], None

    @contextmanager
    def timing(self, name):
        began_s = time.perf_counter()
        yield
        self.times_s.setdefault(name, []).append(took_s := time.perf_counter() - began_s)
        click.echo(f"{took_s:8.2f} s  {name}", err=True)

    def start(self, line, cache, **options):
        self.lines.append(line)
        program, *words = shlex.split(line)
        environment = os.environ | {"TBM_CACHE_DIR": str(self.folder / cache)}
        command = [sys.executable, *PROGRAMS[program], *words]
        return subprocess.Popen(command, cwd=self.folder, env=environment, text=True, **options)

    def run(self, name, line, cache="cache", may_refuse=False):
        with self.timing(name):
            child = self.start(line, cache, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
            said = child.communicate()[0]
        if child.returncode and not (may_refuse and "Traceback" not in said):
            raise click.ClickException(f"{line}\n{said}")


def prepare(watch, length_m, trains):
    options = f"--length-m {length_m} --interval-s {INTERVAL_S}"
    watch.run("simulate", f"tbm-trainer simulate --out . {options}")
    watch.run("keygen", "tbm-trainer keygen --out keys")
    if trains:
        watch.run("train", TRAIN)


def office(watch):
    for name, line in OFFICE.items():
        watch.run(name, line)


def forms(watch):
    folder, site = watch.folder, load_site(watch.folder)
    names = {
        channel.name: CHINESE[channel.role] for channel in site.channels if channel.role in CHINESE
    }
    days = sorted((folder / "logs").iterdir())
    with (folder / "one.csv").open("wb") as whole:
        for day in days[: max(len(days) // 10, 10)]:
            header, _, rows = day.read_bytes().partition(b"\n")
            whole.write((header + b"\n") * (day == days[0]) + rows)
    watch.run("metres: one large file", "tbm-trainer metres one.csv --site . --out m.csv", "one")
    types = dict.fromkeys(names, pl.Float64) | {"time": pl.String}
    drive = pl.concat(pl.read_csv(day, columns=list(names), schema_overrides=types) for day in days)
    drive = drive.rename(names)
    log = drive.head((folder / "one.csv").read_bytes().count(b"\n") - 1)

    (folder / "gbk.csv").write_bytes(log.write_csv(separator="\t").encode("gbk"))
    (folder / "german.csv").write_text(log.write_csv(separator=";", decimal_comma=True), "utf-8")
    log.write_parquet(folder / "log.parquet")
    (folder / "small").mkdir()
    for number, part in enumerate(log.iter_slices(240)):
        part.write_csv(folder / f"small/{number}.csv")
    with xlsxwriter.Workbook(folder / "book.xlsx", {"constant_memory": True}) as book:
        sheet = book.add_worksheet()
        for number, row in enumerate([log.columns, *log.rows()]):
            sheet.write_row(number, 0, row)
    boring = drive.filter(pl.col("推进速度") > 10, pl.col("刀盘扭矩") > 500).drop(
        "时间", "推进位移"
    )
    rings = boring.group_by(pl.col("桩号").floor().alias("环号"), maintain_order=True).median()
    rings.write_csv(folder / "rings.csv")
    for name, path in {
        "GBK with tabs": "gbk.csv",
        "decimal commas": "german.csv",
        "Parquet": "log.parquet",
        "a file each 4 hours": "small",
        "a workbook": "book.xlsx",
        "window rows, one a metre": "rings.csv",
    }.items():
        watch.run(f"init: {name}", f"tbm-trainer init {path} --out {path}-site")
        line = f"tbm-trainer metres {path} --site {path}-site --out m.csv"
        watch.run(f"metres: {name}", line, f"{path}-cache")


def machine(watch):
    folder = watch.folder
    text = (folder / "site.toml").read_text("utf-8")
    text = re.sub(r"(?<=127\.0\.0\.1:)\d+", lambda _: str(free_port()), text)
    (folder / "site.toml").write_text(text, "utf-8")
    site = load_site(folder)
    watch.run("tbm-edge --help", "tbm-edge --help")
    watch.run("check", "tbm-edge check --site .")
    watch.run("model install", f"tbm-edge model install model/model.tbmmodel {PLACES}")
    logging.disable()  # the drive's own events
    record_drive(site, folder)
    with watch.timing("replay, until it serves"):
        plc = watch.start("tbm-trainer replay logs --site .", "cache", stdout=subprocess.PIPE)
        plc.stdout.readline()
    try:
        watch.run("probe", f"tbm-edge probe {PLACES}", may_refuse=True)
        with watch.timing("run, until the page answers"):
            watch.lines.append("tbm-edge run")
            (service := RunningService(site.path, folder / "state")).start()
        try:
            pages(watch, service.url)
            watch.run("status", f"tbm-edge status {PLACES}")
            watch.run("export", f"tbm-edge export --out e.csv {PLACES}")
        finally:
            service.stop()
    finally:
        plc.terminate()
        plc.communicate()
    (folder / "stick").mkdir()
    watch.run("stick", "tbm-trainer stick stick --key keys/site.key --collect")
    watch.run("usb, to collect", f"tbm-edge usb stick {PLACES}")
    watch.run("metres: a stick", "tbm-trainer metres stick --site . --out m.csv", "stick-cache")
    watch.run("samples", "tbm-trainer samples stick --out raw")
    watch.run("model list", f"tbm-edge model list {PLACES}")
    for name in ("model rollback", "chainage 100", "recover"):  # here there is nothing to do
        watch.run(f"{name}, refused", f"tbm-edge {name} {PLACES}", may_refuse=True)
    watch.run("new-drive", f"tbm-edge new-drive {PLACES}")


def record_drive(site, folder, rows_at_once=50_000):
    """As the service would have, but without waiting for it."""
    held = []
    for batch in itertools.chain(read_samples([folder / "logs"], site), [None]):
        held += [batch] if batch else []
        if held and (batch is None or sum(len(time_s) for time_s, _ in held) > rows_at_once):
            columns = map(np.concatenate, zip(*held, strict=True))
            record(site, folder / "state", *columns, rows_a_commit=1000)
            held = []


def pages(watch, url):
    """From the address until what the page asked for is painted."""
    with chromium() as browser:
        browser.new_page().goto(url)  # the browser's own start is not the page's
        for name, asked in PAGES.items():
            page = browser.new_page(viewport={"width": 1280, "height": 800})
            with watch.timing(f"cab: {name}"):
                with page.expect_response(re.compile(f"/api/{asked}")) as reply:
                    page.goto(f"{url}#{name}")
                reply.value.body()
                page.evaluate("new Promise((ok) => requestAnimationFrame(() => setTimeout(ok)))")
            page.close()


@click.command()
@click.option("--lengths-m", nargs=2, default=(200, 20_000), show_default=True)
@click.option("--only", type=click.Choice(["office", "forms", "machine"]))
@click.option("--kit", is_flag=True, help="Also build the kit, which fetches wheels.")
def main(lengths_m, only, kit):
    watch = Stopwatch()
    for length_m in dict.fromkeys(lengths_m):
        with tempfile.TemporaryDirectory() as folder:
            watch.folder = Path(folder)
            prepare(watch, length_m, trains=only != "forms")
            for part in (office, forms, machine):
                if only in (None, part.__name__):
                    part(watch)
            if length_m == lengths_m[0] and not only:  # these have one size
                watch.run("demo --metres 1", "tbm-trainer demo --metres 1")
                watch.run("experiments --quick", "tbm-trainer experiments --quick --part groups")
                if os.environ.get("TBM_FIELD_DATA"):
                    watch.run("starter", "tbm-trainer starter --out starter")
            if length_m == lengths_m[0] and kit:
                watch.run("kit", "tbm-trainer kit --out kit --python 3.11")
    click.echo(f"| Simulated | {lengths_m[0]:,} m | {lengths_m[1]:,} m |\n|---|---|---|")
    for name, times_s in watch.times_s.items():
        cells = [f"{time_s:.2f} s" for time_s in times_s] + [""]
        click.echo(f"| {name} | {cells[0]} | {cells[1]} |")
    timed = {" ".join(line.split()[:2]) for line in watch.lines}
    groups = (trainer_commands, edge_commands)
    every = {f"{group.name} {name}" for group in groups for name in group.list_commands(None)}
    click.echo(f"\nNot timed: {', '.join(sorted(every - timed)) or 'none'}.")


if __name__ == "__main__":
    main()
