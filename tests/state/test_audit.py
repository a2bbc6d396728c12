"""The audit log shows every change to it."""

import hmac
import json
import shutil
import subprocess
import sys
from datetime import UTC, datetime

import pytest

from autofix.errors import AutofixError
from autofix.state import audit
from autofix.state.audit import KEY_VARIABLE, AuditLog

KEY = "an-audit-" + "key-of-some-length"


@pytest.fixture
def log(tmp_path, monkeypatch):
    """Three days of three entries."""
    monkeypatch.delenv(KEY_VARIABLE, raising=False)
    made = AuditLog(tmp_path)
    made.start()
    for day in (1, 2, 3):
        on_day(monkeypatch, day)
        for _ in range(3):
            made.append("opened", issue="ISS-1", detail="退款\n")
    return made


def on_day(monkeypatch, day):
    now = datetime(2030, 1, day, tzinfo=UTC)
    monkeypatch.setattr(audit, "datetime", type("Clock", (datetime,), {"now": lambda _: now}))


def rewrite(day, change):
    def damage(folder):
        path = folder / f"2030-01-0{day}.jsonl"
        path.write_bytes(b"".join(change(path.read_bytes().splitlines(keepends=True))))

    return damage


DAMAGE = {
    "edited": (rewrite(2, lambda x: [x[0], x[1].replace(b"ISS-1", b"ISS-2"), x[2]]), "02.jsonl:2"),
    "a field twice": (rewrite(2, lambda x: [b'{"issue": "X", ' + x[0][1:], *x[1:]]), "edited"),
    "not JSON": (rewrite(2, lambda x: [*x, b"\xff[\n", b"[1]\n"]), "edited"),
    "removed": (rewrite(2, lambda x: [x[0], x[2]]), "removed"),
    "the first removed": (rewrite(1, lambda x: x[1:]), "removed"),
    "reordered": (rewrite(3, lambda x: [x[1], x[0], x[2]]), "reordered"),
    "repeated": (rewrite(3, lambda x: [*x, x[2]]), "reordered"),
    "cut off": (rewrite(3, lambda x: x[:2]), "cut off"),
    "cut in a line": (rewrite(3, lambda x: [*x[:2], x[2][:40]]), "cut off"),
    "a day removed": (lambda folder: (folder / "2030-01-02.jsonl").unlink(), "removed"),
    "the last day removed": (lambda folder: (folder / "2030-01-03.jsonl").unlink(), "cut off"),
    "the head removed": (lambda folder: (folder / "head.json").unlink(), "head.json"),
    "the head edited": (lambda folder: (folder / "head.json").write_text("{}"), "head.json"),
    "all removed": (shutil.rmtree, "head.json"),
}


@pytest.mark.parametrize("name", DAMAGE)
def test_damage_is_found_and_later_entries_do_not_hide_it(log, name):
    damage, word = DAMAGE[name]
    assert log.verify() == (9, [])

    damage(log.folder)

    assert word in " ".join(log.verify()[1])
    log.start()
    log.append("run started")
    log.append("run ended")
    assert log.verify()[1]


def test_a_crash_between_an_entry_and_its_head_is_no_damage(log, monkeypatch):
    head = (log.folder / "head.json").read_bytes()
    log.append("opened")
    (log.folder / "head.json").write_bytes(head)
    (log.folder / "2030-01-04.jsonl").touch()  # A second crash, before the day's first entry.
    assert log.verify() == (10, [])

    on_day(monkeypatch, 1)  # And the clock is set back.
    log.append("run started")

    assert log.verify() == (11, [])


def test_writers_at_once_make_one_chain(tmp_path, monkeypatch):
    monkeypatch.delenv(KEY_VARIABLE, raising=False)
    program = (
        "import pathlib, sys; from autofix.state.audit import AuditLog\n"
        "log = AuditLog(pathlib.Path(sys.argv[1])); log.start()\n"
        "for _ in range(25): log.append('opened')"
    )
    writers = [subprocess.Popen([sys.executable, "-c", program, tmp_path]) for _ in range(4)]

    assert [writer.wait() for writer in writers] == [0] * 4
    assert AuditLog(tmp_path).verify() == (100, [])


def test_a_run_signs_its_record_with_a_key_that_only_the_owner_reads(shop):
    state = shop.root / ".git/autofix"
    shop.run()

    assert shop.autofix("audit", "verify").code == 0
    assert (state / "audit.key").stat().st_mode & 0o777 == 0o600
    path, previous = min(state.glob("audit/*.jsonl")), ""
    for entry in map(json.loads, path.read_text().splitlines()):
        assert (entry["previous"], entry["version"]) == (previous, 1)
        previous, signed = entry.pop("signature"), json.dumps(entry, sort_keys=True).encode()
        assert previous == hmac.digest((state / "audit.key").read_bytes(), signed, "sha256").hex()

    path.write_text(path.read_text().replace("run started", "run skipped"))
    ran = shop.autofix("audit", "verify", "--json")
    assert (ran.code, ran.json["ok"]) == (1, False)
    assert ran.json["problems"] == [f"{path.name}:1: the entry was edited"]


@pytest.mark.slow
def test_a_key_that_is_set_changed_or_lost_later_spoils_nothing(shop):
    state, aside = shop.root / ".git/autofix", shop.folder / "aside"
    shop.autofix("clean")
    shop.env[KEY_VARIABLE] = KEY

    refused = shop.run()

    assert (refused.code, shop.calls()) == (2, [])
    assert f"Unset {KEY_VARIABLE}" in refused.err
    assert "move audit and audit.key out of" in refused.err
    aside.mkdir()
    for name in ("audit", "audit.key"):
        (state / name).rename(aside / name)
    assert shop.autofix("clean").code == 0
    assert not (state / "audit.key").exists()
    for key in (f"{KEY}-rotated", ""):
        shop.env[KEY_VARIABLE] = key
        ran = shop.autofix("audit", "verify")
        assert (ran.code, "the key that it was begun with" in ran.out) == (1, True)
    shop.env[KEY_VARIABLE] = f"{KEY}\n"
    assert shop.autofix("audit", "verify").code == 0
    shop.env |= {KEY_VARIABLE: "", "AUTOFIX_STATE_DIR": str(aside)}
    assert shop.autofix("audit", "verify").out == "The audit log is whole: 1 entries.\n"


def prune(log, monkeypatch, day):
    on_day(monkeypatch, 3)
    return log.prune(datetime(2030, 1, day, tzinfo=UTC).timestamp())


@pytest.mark.parametrize("name", [name for name in DAMAGE if name != "the first removed"])
def test_damage_is_found_after_pruning_too(log, monkeypatch, name):
    assert (prune(log, monkeypatch, 2), log.verify()) == (3, (7, []))

    DAMAGE[name][0](log.folder)

    assert log.verify()[1]


def test_a_pruned_log_shows_the_loss_of_its_first_or_last_entry(log, monkeypatch):
    prune(log, monkeypatch, 2)

    for day, change in ((2, lambda x: x[1:]), (3, lambda x: x[:-1])):
        whole = (log.folder / f"2030-01-0{day}.jsonl").read_bytes()
        rewrite(day, change)(log.folder)
        assert "removed" in log.verify()[1][0]
        (log.folder / f"2030-01-0{day}.jsonl").write_bytes(whole)


def test_pruning_goes_by_signed_times_and_hides_no_damage(log, monkeypatch):
    (log.folder / "2030-01-01.jsonl").rename(log.folder / "1999-01-01.jsonl")
    assert prune(log, monkeypatch, 1) == 0
    rewrite(2, lambda x: x[1:])(log.folder)

    with pytest.raises(AutofixError, match="kept whole"):
        prune(log, monkeypatch, 3)

    assert log.verify()[0] == 8


def test_pruning_that_is_cut_short_is_no_damage(log, monkeypatch):
    second = (log.folder / "2030-01-02.jsonl").read_bytes()
    assert prune(log, monkeypatch, 9) == 6

    (log.folder / "2030-01-02.jsonl").write_bytes(second)

    assert log.verify() == (7, [])
    assert (prune(log, monkeypatch, 9), log.verify()) == (3, (5, []))
