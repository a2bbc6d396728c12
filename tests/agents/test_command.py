import sys

import pytest

from autofix.errors import AutofixError


def test_runs_in_the_worktree_with_the_prompt_and_the_issue(desk):
    source = """
        open("cart.py", "w").write(sys.stdin.read())
        print(os.environ["AUTOFIX_ISSUE"], os.environ["AUTOFIX_ATTEMPT"], *sys.argv[1:])
        print("Fixed the total.")
    """
    agent = desk.scripted("command", source, args=["--fast"])
    reply = desk.ask(agent, "修正 $(this)", attempt=2)
    assert desk.read("cart.py") == "修正 $(this)"
    assert desk.progress == reply.text.split("\n") == ["ISS-1 2 --fast", "Fixed the total."]
    assert (reply.error, reply.cost_usd, agent.identity) == (None, None, None)


@pytest.mark.parametrize(
    ("source", "error", "unavailable"),
    [
        ("sys.exit('rate limit')", "the agent exited with 1: rate limit", False),
        ("sys.exit(75)", "the agent exited with 75", True),
    ],
)
def test_the_exit_status_decides(desk, source, error, unavailable):
    reply = desk.ask(desk.scripted("command", source))
    assert (reply.error, reply.unavailable) == (error, unavailable)


@pytest.mark.parametrize("limit", ["timeout", "idle_timeout"])
def test_a_hang_is_an_error(desk, limit):
    reply = desk.ask(desk.scripted("command", "time.sleep(600)", **{limit: 0.3}))
    assert "timed out after 0.3 s" in reply.error


def test_only_the_end_of_long_output_is_kept(desk):
    reply = desk.ask(desk.scripted("command", "print('x' * 200_000); print('Done.')"))
    assert len(reply.text) <= 64 * 1024
    assert reply.text.endswith("\nDone.")


def test_a_relative_program_is_in_the_checkout(desk):
    desk.write({"my agent": "#!/bin/sh\necho from the checkout\n"}, desk.root)
    with pytest.raises(AutofixError, match="chmod"):
        desk.agent(kind="command", command=["./my agent"])
    (desk.root / "my agent").chmod(0o755)
    assert desk.ask(desk.agent(kind="command", command=["./my agent"])).text == "from the checkout"


def test_an_argument_that_names_no_file_is_passed_as_written(desk):
    script = f"import sys; print(sys.argv[1]) # {'x' * 5000}"
    agent = desk.agent(kind="command", command=[sys.executable, "-c", script, "."])
    assert desk.ask(agent).text == "."


@pytest.mark.parametrize(
    ("program", "message"),
    [
        ("no-such-agent", "not on PATH"),
        ("./missing", "was not found"),
        ("cart.py", 'write "./cart.py"'),
        ("python tools/agent.py", "each argument is an item"),
    ],
)
@pytest.mark.parametrize("kind", ["command", "claude"])
def test_a_missing_program_is_named(desk, kind, program, message):
    with pytest.raises(AutofixError, match=message):
        desk.agent(kind=kind, command=[program])
