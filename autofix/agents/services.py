"""What an agent needs to reach its model: its login files, its variables and its hosts."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from autofix.config import AgentSettings
from autofix.workspace import logins, places, variables
from autofix.workspace.access import Access, hosts_in


@dataclass(frozen=True, slots=True)
class _Service:
    variables: str
    hosts: tuple[str, ...]


_ANTHROPIC = ("api.anthropic.com", "platform.claude.com", "console.anthropic.com", "claude.ai")
_OPENAI = ("api.openai.com", "auth.openai.com", "chatgpt.com")
_GOOGLE = tuple(
    f"{name}.googleapis.com" for name in ("generativelanguage", "cloudcode-pa", "oauth2", "www")
)
_OTHERS = (
    *("opencode.ai", "models.dev", "openrouter.ai", "api.githubcopilot.com", "api.mistral.ai"),
    *("api.groq.com", "api.x.ai", "api.deepseek.com"),
)
_SERVICES = {
    "claude": _Service("ANTHROPIC|CLAUDE", _ANTHROPIC),
    "codex": _Service("OPENAI|CODEX|AZURE_OPENAI|OPENROUTER", _OPENAI),
    "gemini": _Service("GEMINI|GOOGLE_API|GOOGLE_GENAI|GOOGLE_CLOUD", _GOOGLE),
}
_ANY = _Service(variables.MODELS, (*_ANTHROPIC, *_OPENAI, *_GOOGLE, *_OTHERS))
_SETTINGS = (
    *("~/.codex/config.toml", "$CODEX_HOME/config.toml", "$OPENCODE_CONFIG"),
    *("~/.config/opencode/opencode.json", "~/.config/opencode/opencode.jsonc"),
)
_CLOUDS = {"AWS": "bedrock", "GOOGLE": "vertex", "AZURE": "foundry"}
"""The word in a switch such as CLAUDE_CODE_USE_BEDROCK, or in the name of the model."""
_CLOUD_HOSTS = {
    "AWS": (
        *("bedrock-runtime.{}.amazonaws.com", "bedrock.{}.amazonaws.com", "sts.{}.amazonaws.com"),
        *("portal.sso.{}.amazonaws.com", "oidc.{}.amazonaws.com"),
    ),
    "GOOGLE": ("{}-aiplatform.googleapis.com", "aiplatform.googleapis.com", *_GOOGLE),
    "AZURE": ("{}.services.ai.azure.com", "login.microsoftonline.com"),
}


def access(settings: AgentSettings, argv: Sequence[str], env: Mapping[str, str]) -> Access:
    """A program of the user's may use any service, so it gets the logins of all."""
    service, every = _SERVICES.get(settings.kind, _ANY), places.MODEL_LOGINS
    stores = [*every.get(settings.kind, [path for paths in every.values() for path in paths])]
    words, hosts = [service.variables], list(service.hosts)
    switches = [
        name for name, on in env.items() if "_USE_" in name and on not in ("", "0", "false")
    ]
    chosen = " ".join([*switches, settings.model or "", *settings.args]).lower()
    for cloud in (cloud for cloud, word in _CLOUDS.items() if word in chosen):
        stores += places.CLOUD_LOGINS[cloud]
        words.append(variables.CLOUDS[cloud])
        regions = [v for k, v in env.items() if re.search("_(REGION|LOCATION|RESOURCE)", k)]
        hosts += (host.format(r) for host in _CLOUD_HOSTS[cloud] for r in regions or ["us-east-1"])
    files = places.find(*stores)
    own = [f for f in places.find(*_SETTINGS) if any(map(f.is_relative_to, files))]
    text = "\n".join(map(logins.read, own))
    # Codex and opencode name the variable of a provider's key in their settings.
    words += re.findall(r"""(?:env_key\s*=\s*["']|\{env:)(\w+)""", text)
    names = variables.of(*words)
    values = [value for name, value in env.items() if re.fullmatch(names, name)]
    addresses = re.findall(r"(?i)base_?url\W+(http\S+)", text)
    named = hosts_in([*argv, *settings.args, *values, *addresses, *variables.proxies(env)])
    programs = [word for word in argv if word.startswith("/")]
    return Access(files, names, programs, [*(f"{host}:443" for host in hosts), *named])
