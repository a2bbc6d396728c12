"""The odd ways in which an agent CLI ends, played by small scripts."""

import json

import pytest

from autofix.errors import AutofixError

SUCCESS = {"type": "result", "subtype": "success", "is_error": False, "result": "Fixed."}


def printing(*events, then=""):
    lines = "\n".join(e if isinstance(e, str) else json.dumps(e) for e in events)
    return f"print({lines!r}, flush=True)\n{then}"


def test_one_result_object_is_enough(desk):
    agent = desk.scripted("claude", printing({**SUCCESS, "total_cost_usd": 0.25}))
    replies = [desk.ask(agent), desk.ask(agent)]
    assert [(r.text, r.cost_usd, r.error) for r in replies] == [("Fixed.", 0.25, None)] * 2
    assert agent.identity == "Claude <noreply@anthropic.com>"


def test_noise_around_the_result_is_ignored(desk):
    noise = ["warning", "{cut off", "{}", {"type": "assistant", "message": None}, "[1]"]
    assert desk.ask(desk.scripted("claude", printing(*noise, SUCCESS, "bye"))).text == "Fixed."


def test_a_result_followed_by_a_hang_is_taken(desk):
    reply = desk.ask(desk.scripted("claude", printing(SUCCESS, then="time.sleep(600)")))
    assert (reply.text, reply.error) == ("Fixed.", None)


@pytest.mark.parametrize(
    ("fields", "unavailable"),
    [
        ({"is_error": True, "api_error_status": 529, "result": "?"}, True),
        ({"is_error": True, "api_error_status": 400, "result": "Credit balance is too low"}, True),
        ({"is_error": True, "result": "Not logged in · Please run /login"}, True),
        ({"is_error": True, "result": "API Error: Unable to connect to API"}, True),
        ({"is_error": True, "result": "You've hit your weekly limit · resets 3am"}, True),
        ({"result": "Claude AI usage limit reached|1700000000"}, True),
        ({"is_error": True, "api_error_status": 400, "result": "Prompt is too long"}, False),
        ({"subtype": "error_max_turns", "errors": ["Reached maximum number of turns"]}, False),
        ({"subtype": "error_during_execution", "result": None}, False),
        ({"is_error": True, "result": ""}, False),
    ],
)
def test_an_error_with_exit_0_is_an_error(desk, fields, unavailable):
    reply = desk.ask(desk.scripted("claude", printing({**SUCCESS, **fields})))
    assert reply.error
    assert reply.unavailable is unavailable


def test_a_fix_about_rate_limits_is_no_rate_limit(desk):
    result = {**SUCCESS, "result": "Retry on 429 when the rate limit is hit."}
    assert desk.ask(desk.scripted("claude", printing(result))).error is None


@pytest.mark.parametrize(
    ("kind", "source", "error", "unavailable"),
    [
        ("claude", "", "claude exited with 0 and gave no result", False),
        ("codex", "sys.exit('boom')", "codex exited with 1 and gave no result: boom", False),
        ("claude", "sys.exit(\"error: unknown option '--restricted'\")", "--restricted", True),
        ("gemini", "sys.exit(41)", "gemini exited with 41", True),
        ("claude", printing("rate limit", then="time.sleep(600)"), "timed out after 1 s", False),
        ("gemini", printing("Attempt 1 failed: 503", then="time.sleep(600)"), "503", True),
    ],
)
def test_no_result_is_an_error(desk, kind, source, error, unavailable):
    reply = desk.ask(desk.scripted(kind, source, timeout=1 if "sleep" in source else 60))
    assert error in reply.error
    assert reply.unavailable is unavailable


def test_cost_is_counted_once_across_resumes_and_a_lost_session(desk):
    agent = desk.scripted(
        "claude",
        """
        prompt = sys.stdin.read()
        if prompt == "0.75" and "--resume" in sys.argv:
            sys.exit("No conversation found with session ID: s")
        result = {"type": "result", "session_id": "s", "result": str("--resume" in sys.argv)}
        print(json.dumps({**result, "total_cost_usd": float(prompt)}))
        """,
    )
    replies = [desk.ask(agent, total) for total in ("0.25", "0", "0.375", "0.75")]
    assert [reply.cost_usd for reply in replies] == [0.25, 0, 0.125, 0.75]
    assert [reply.text for reply in replies] == ["False", "True", "True", "False"]


def test_keys_and_escape_codes_are_not_repeated(desk):
    key = "sk-" + "ant-" + "a1" * 20
    said = {
        "type": "assistant",
        "message": {"content": [{"type": "text", "text": f"\x1b[2J{key}"}]},
    }
    result = {**SUCCESS, "is_error": True, "result": f"Invalid API key\n{key}"}
    reply = desk.ask(desk.scripted("claude", printing(said, result)))
    assert reply.error == "claude: Invalid API key [secret]"
    assert key not in reply.text
    assert desk.progress == ["[secret]"]


def test_only_the_login_is_taken_from_the_users_claude_settings(desk):
    settings = {
        "apiKeyHelper": "get-key",
        "permissions": {"allow": ["Bash"]},
        "env": {"ANTHROPIC_BASE_URL": "there", "GITHUB_TOKEN": "x"},
    }
    desk.write({"other/settings.json": json.dumps(settings)}, desk.home)
    desk.environment["CLAUDE_CONFIG_DIR"] = str(desk.home / "other")
    source = "json.dump([sys.argv, dict(os.environ)], open('seen', 'w'))"
    desk.ask(desk.scripted("claude", source, model="opus", args=["--effort", "low"]))
    argv, environment = json.loads(desk.read("seen"))
    passed = json.loads(argv[argv.index("--settings") + 1])
    assert (passed["apiKeyHelper"], passed["permissions"]["allow"]) == ("get-key", ["Edit(./**)"])
    assert argv[-4:] == ["--model", "opus", "--effort", "low"]
    assert environment["ANTHROPIC_BASE_URL"] == "there"
    assert "GITHUB_TOKEN" not in environment


def test_opencode_may_go_on_after_a_stop(desk):
    stop = {"type": "step_finish", "part": {"reason": "stop", "cost": 0.25}}
    reply = desk.ask(desk.scripted("opencode", printing(stop, {"type": "step_start"})))
    assert "no result" in reply.error
    assert reply.cost_usd == 0.25


@pytest.mark.parametrize(
    ("name", "text"), [(".opencode/plugins/a.ts", ""), ("opencode.jsonc", '{"plugin": ["a"]}')]
)
def test_opencode_is_not_started_on_a_repo_with_plugins(desk, name, text):
    desk.write({name: text})
    with pytest.raises(AutofixError, match=name):
        desk.ask(desk.scripted("opencode", ""))
