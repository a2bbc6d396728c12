import random

import pytest
from ruamel.yaml import YAML

from autofix.sources.backlog.document import Document

STARTED = {"status": "in_progress", "fixed_in": "PR#12"}
REJECTED = {"status": "open", "fixed_in": None, "fix_rejected": "PR#12"}
ANY = {"open", "in_progress", "fixed"}


def edited(text, fields):
    document = Document(text.encode(), "issues.yaml")
    assert document.update("A", fields, ANY)
    return document.data.decode()


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (
            "\ufeff- id: A # 😀\r\n  status:   open  # why\r\n\r\n# next\r\n- id: B",
            "\ufeff- id: A # 😀\r\n  status:   in_progress  # why\r\n  fixed_in: PR#12\r\n"
            "\r\n# next\r\n- id: B",
        ),
        ("- id: A\n  status: 'open'", "- id: A\n  status: 'in_progress'\n  fixed_in: PR#12"),
        (
            "- id: A\n  fixed_in:  # none\n  status: &s open\n",
            "- id: A\n  fixed_in: PR#12  # none\n  status: &s in_progress\n",
        ),
        ("[{id: A, status: open}]", "[{id: A, status: in_progress, fixed_in: PR#12}]"),
        (
            '[{"id": "A", "status": "open"}]',
            '[{"id": "A", "status": "in_progress", "fixed_in": "PR#12"}]',
        ),
        (
            "- {id: B, status: &s open}\n- id: A\n  status: *s\n",
            "- {id: B, status: &s open}\n- id: A\n  status: in_progress\n  fixed_in: PR#12\n",
        ),
        (
            "- &b {id: B, status: open}\n- id: A\n  <<: *b\n",
            "- &b {id: B, status: open}\n- id: A\n  status: in_progress\n  fixed_in: PR#12\n"
            "  <<: *b\n",
        ),
        (
            "- &a\n  id: A\n  status: open\n- {<<: *a, id: B}\n",
            "- status: in_progress\n  fixed_in: PR#12\n  <<: &a\n    id: A\n    status: open\n"
            "- {<<: *a, id: B}\n",
        ),
        (
            "- id: A\n  status: &s open\n- {id: B, status: *s}\n",
            "- status: in_progress\n  fixed_in: PR#12\n  <<:\n    id: A\n    status: &s open\n"
            "- {id: B, status: *s}\n",
        ),
    ],
)
def test_only_the_fields_change(before, after):
    assert edited(before, STARTED) == after


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("- id: A\n  status: open\n  fixed_in: PR#1", "- id: A\n  status: open"),
        ("- fixed_in: x\n  id: A\n  status: open\n", "- id: A\n  status: open\n"),
        (
            "- id: A\n  fixed_in: x # why\n  status: open\n",
            "- id: A\n  # why\n  status: open\n",
        ),
        ("- {id: A, fixed_in: x, status: open}", "- {id: A, status: open}"),
        ("- {id: A, status: open, fixed_in: x}", "- {id: A, status: open}"),
    ],
)
def test_removing_a_field_keeps_the_comments(before, after):
    assert edited(before, {"fixed_in": None}) == after


@pytest.mark.parametrize("value", ["1234e56", "0123456", "no", "e12", "fix/a,b", "#1", "修复/x"])
def test_a_value_stays_text(value):
    for text in ("- id: A\n  status: open", "- {id: A, status: open}"):
        assert YAML(typ="safe").load(edited(text, {"fix_merged": value}))[0]["fix_merged"] == value


def test_an_empty_value_in_flow_style_keeps_its_space():
    after = edited("- {id: A, status: open, fixed_in: }", REJECTED)
    assert after == "- {id: A, status: open, fix_rejected: PR#12, fixed_in: }"


def test_nothing_is_written_for_another_status_or_id():
    for id in ("A", "B"):
        document = Document(b"- {id: A, status: wontfix}", "x")
        assert not document.update(id, STARTED, ANY)
        assert document.data == b"- {id: A, status: wontfix}"


def random_backlog(rng):
    """The head of a backlog and its entries, in styles that people mix."""
    head = rng.choice(["", "# top\n---\n", "issues:\n", "other: [1]\nissues:  # all\n"])
    margin = " " * rng.choice([0, 2, 4])
    entries, statuses, templates = [], [], []
    for number in range(rng.randint(1, 5)):
        flow = rng.random() < 0.3
        status = rng.choice(["open", "'open'", '"Open"', f"&s{number} open", *statuses])
        pairs = [f"id: I{number}", f"status: {status}", "title: 标题 😀 status"]
        pairs += rng.sample(["url: https://x.example/a", "affects: [a, b]", "n: 010", "e: "], 2)
        if rng.random() < 0.4:
            pairs.append("fixed_in: " + rng.choice(["", "~", "PR#1", "[a, b]", "'x'"]))
        if templates and rng.random() < 0.4:
            pairs.append(f"<<: {rng.choice(templates)}")
            if rng.random() < 0.5:
                status = ""
                del pairs[1]
        if not flow:
            blocks = ["plan: |\n  one\n\n  # status: open", "plan: >+\n  x\n", "l:\n- a\n- b: c"]
            pairs.append(rng.choice([*blocks, "plan: long\n  text", 'plan: "a\n  b"']))
            pairs = [p if "\n" in p else p + rng.choice(["", "", "  # kept"]) for p in pairs]
        rng.shuffle(pairs)
        anchor = f"&t{number}" if rng.random() < 0.3 else ""
        if flow:
            body = f"{anchor} {{{rng.choice([', ', ',' + chr(10) + ' ']).join(pairs)}}}".strip()
        else:
            body = "\n".join(filter(None, [anchor, *pairs]))
        dash = rng.choice(["- ", "-   ", f"-\n{margin}  "])
        indent = " " * len(margin + dash) if "\n" not in dash else margin + "  "
        tail = rng.choice(["\n", "\n\n", "\n# kept\n", f"\n{margin}# kept\n"])
        entries.append(margin + dash + body.replace("\n", "\n" + indent) + tail)
        statuses += [f"*s{number}"] if "&" in status else []
        templates += [f"*t{number}"] if anchor else []
    newline = rng.choice(["\n", "\r\n"])
    return [part.replace("\n", newline) for part in (rng.choice(["", "\ufeff"]) + head, *entries)]


def read(data):
    """By another reader than ours, without the fields that are null."""
    loaded = YAML(typ="safe", pure=True).load(data)
    entries = loaded["issues"] if isinstance(loaded, dict) else loaded
    return [{key: value for key, value in one.items() if value is not None} for one in entries]


@pytest.mark.parametrize("seed", range(120))
def test_any_series_of_updates_changes_only_its_fields(seed):
    rng = random.Random(seed)
    parts = random_backlog(rng)
    original = "".join(parts).encode()
    document, expected, touched = Document(original, "issues.yaml"), read(original), set()
    for _ in range(4):
        number = rng.randrange(len(expected))
        fields = rng.choice([STARTED, REJECTED, {"status": "fixed", "fix_merged": "1234e56"}])
        afresh = Document(document.data, "issues.yaml")
        assert afresh.update(f"I{number}", fields, ANY)
        assert document.update(f"I{number}", fields, ANY)
        assert document.data == afresh.data
        expected[number] = {k: v for k, v in (expected[number] | fields).items() if v is not None}
        touched.add(number + 1)
    assert read(document.data) == expected
    text = document.data.decode()
    assert all(part in text for place, part in enumerate(parts) if place not in touched)
    assert text.count("# kept") == original.count(b"# kept")
    assert text.count("\r\n") == (text.count("\n") if b"\r" in original else 0)
