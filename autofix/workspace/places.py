"""Where a user's machine keeps logins, package caches and toolchains."""

import os
from collections.abc import Iterable
from pathlib import Path

CLOUD_LOGINS = {
    "AWS": ("~/.aws", "$AWS_SHARED_CREDENTIALS_FILE", "$AWS_CONFIG_FILE"),
    "GOOGLE": ("~/.config/gcloud", "$CLOUDSDK_CONFIG", "$GOOGLE_APPLICATION_CREDENTIALS"),
    "AZURE": ("~/.azure", "$AZURE_CONFIG_DIR", "$AZURE_FEDERATED_TOKEN_FILE"),
}
MODEL_LOGINS = {
    "claude": ("~/.claude", "~/.claude.json", "$CLAUDE_CONFIG_DIR", "~/.config/anthropic"),
    "codex": ("~/.codex", "$CODEX_HOME"),
    "gemini": ("~/.gemini", "$GEMINI_CLI_HOME/.gemini"),
    "opencode": ("~/.local/share/opencode", "~/.config/opencode", "$OPENCODE_CONFIG"),
    "other": ("~/.aider.conf.yml", "~/.aider", "~/.config/github-copilot", "~/.copilot"),
}
REGISTRY_LOGINS = (
    *("~/.pypirc", "~/.config/pypoetry/auth.toml", "~/.local/share/uv/credentials"),
    *("~/.cargo/credentials", "~/.cargo/credentials.toml", "~/.gem/credentials"),
    *("~/.local/share/gem/credentials", "~/.bundle/config", "~/.m2/settings-security.xml"),
    *("~/.composer/auth.json", "~/.config/composer/auth.json", "~/.hex/hex.config"),
    *("~/.ivy2/.credentials", "~/.sbt/.credentials", "~/.config/dart/pub-tokens.json"),
    *("~/.cache/huggingface/token", "~/.cache/huggingface/stored_tokens", "~/.huggingface"),
    *("~/.conda/aau_token", "~/.continuum", "~/.mamba/auth", "~/.config/pnpm/auth.ini"),
)
REGISTRY_SETTINGS = (
    *("~/.npmrc", "$NPM_CONFIG_USERCONFIG", "$npm_config_userconfig", "~/.config/pnpm/rc"),
    *("~/.yarnrc", "~/.yarnrc.yml", "~/.bunfig.toml", "~/.config/pip/pip.conf", "~/.pip/pip.conf"),
    *("$PIP_CONFIG_FILE", "/etc/pip.conf", "/etc/npmrc", "~/.config/uv/uv.toml", "~/.condarc"),
    *("~/.config/pypoetry/config.toml", "~/.config/pdm/config.toml", "~/.config/go/env"),
    *("~/.cargo/config", "~/.cargo/config.toml", "~/.gemrc", "~/.m2/settings.xml"),
    *("~/.gradle/gradle.properties", "~/.nuget/NuGet/NuGet.Config"),
)
"""These hold a registry's address and its login side by side."""
LOGINS = (
    *(path for paths in (*CLOUD_LOGINS.values(), *MODEL_LOGINS.values()) for path in paths),
    *REGISTRY_LOGINS,
    # Forges, SSH and signing
    *("~/.ssh", "$SSH_AUTH_SOCK", "~/.gnupg", "$GNUPGHOME", "~/.netrc", "$NETRC", "~/.authinfo"),
    *("~/.git-credentials", "~/.config/git/credentials", "~/.git-credential-cache", "~/.gcm"),
    *("~/.cache/git/credential", "~/.config/gh", "$GH_CONFIG_DIR", "~/.config/hub", "~/.tea"),
    *("~/.config/glab-cli", "$GLAB_CONFIG_DIR", "~/.config/tea", "~/.python-gitlab.cfg"),
    "~/.local/share/forgejo-cli",
    # Containers. Their sockets also lead out of any sandbox.
    *("~/.docker", "$DOCKER_CONFIG", "$DOCKER_CERT_PATH", "~/.dockercfg", "~/.kube", "$KUBECONFIG"),
    *("~/.config/containers", "$REGISTRY_AUTH_FILE", "$XDG_RUNTIME_DIR/containers", "~/.minikube"),
    *("~/.config/helm", "~/.colima", "/run/docker.sock", "/run/podman", "/run/containerd"),
    *("$XDG_RUNTIME_DIR/docker.sock", "$XDG_RUNTIME_DIR/podman", "/run/secrets"),
    # Other clouds and services
    *("$AWS_WEB_IDENTITY_TOKEN_FILE", "~/.boto", "~/.s3cfg", "~/.gsutil", "~/.oci", "~/.aliyun"),
    *("~/.config/doctl", "~/.config/hcloud", "~/.config/scw", "~/.config/linode-cli", "~/.fly"),
    *("~/.config/openstack", "~/.config/rclone", "~/.mc", "~/.wrangler", "~/.config/.wrangler"),
    *("~/.cloudflared", "~/.config/netlify", "~/.local/share/com.vercel.cli", "~/.databrickscfg"),
    *("~/.config/configstore", "~/.terraformrc", "~/.terraform.d/credentials.tfrc.json"),
    *("~/.pulumi/credentials.json", "~/.config/temporalio", "~/.sentryclirc", "~/.config/stripe"),
    # Vaults, keyrings and browsers
    *("~/.vault-token", "~/.password-store", "~/.local/share/keyrings", "~/.local/share/kwalletd"),
    *("~/.local/share/python_keyring", "~/.config/op", "~/.1password", "~/.config/sops"),
    *("~/.config/Bitwarden CLI", "~/.mozilla", "~/.config/google-chrome", "~/.config/chromium"),
    *("~/.bash_history", "~/.zsh_history", "/etc/shadow", "/etc/ssl/private"),
)
ALL_CACHES = "~/.cache"
CACHES = {
    "pip3": ("~/.cache/pip", "$PIP_CACHE_DIR"),
    "uv": ("~/.cache/uv", "$UV_CACHE_DIR", "~/.local/share/uv/python", "$UV_PYTHON_INSTALL_DIR"),
    "poetry": ("~/.cache/pypoetry", "$POETRY_CACHE_DIR"),
    "pdm": ("~/.cache/pdm",),
    "pre-commit": ("~/.cache/pre-commit", "$PRE_COMMIT_HOME"),
    "npm": ("~/.npm", "$npm_config_cache", "$NPM_CONFIG_CACHE"),
    "corepack": ("~/.cache/node", "$COREPACK_HOME"),
    "pnpm": ("~/.local/share/pnpm/store", "~/.local/share/pnpm/.tools", "~/.cache/pnpm"),
    "yarn": ("~/.yarn/berry", "~/.cache/yarn", "$YARN_CACHE_FOLDER"),
    "bun": ("~/.bun/install/cache",),
    "deno": ("~/.cache/deno", "$DENO_DIR"),
    "playwright": ("~/.cache/ms-playwright", "$PLAYWRIGHT_BROWSERS_PATH"),
    "cypress": ("~/.cache/Cypress", "~/.cache/puppeteer"),
    "java": ("~/.m2/repository", "~/.m2/wrapper", "~/.gradle/caches", "~/.gradle/wrapper"),
    "cargo": ("~/.cargo/registry", "~/.cargo/git"),
    "go": ("~/go/pkg", "$GOMODCACHE", "~/.cache/go-build", "$GOCACHE"),
    "composer": ("~/.cache/composer",),
    "dotnet": ("~/.nuget/packages",),
    "ccache": ("~/.cache/ccache", "$CCACHE_DIR"),
}
"""The folders that each program fills as it installs or builds."""
COMPILER_CACHES = ("~/.cache/go-build", "$GOCACHE", "~/.cache/ccache", "$CCACHE_DIR")
"""Those that are keyed by content, so that no test can tell whether they are full."""
TOOLCHAINS = (
    *("~/.cargo", "~/.rustup", "$RUSTUP_HOME", "~/.local/lib", "~/.gem", "~/.local/share/gem"),
    *("~/.asdf", "$ASDF_DATA_DIR", "~/.local/share/mise", "~/.config/mise", "~/.local/state/mise"),
    *("~/.tool-versions", "~/.python-version", "~/.nvmrc", "~/.node-version", "~/.ruby-version"),
    *("~/.gradle/jdks", "~/.config/git/ignore", "~/.config/git/attributes"),
)
"""What toolchains read besides the folders that PATH leads into."""
SYSTEM = (
    *("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/etc", "/opt", "/sys"),
    *("/nix", "/gnu", "/snap", "/var/lib/dpkg", "/var/lib/gems", "/var/cache/fontconfig"),
    *("/run/current-system", "/etc/resolv.conf"),  # Links lead from here into /run.
)
SERVICE_SOCKETS = (
    *("/run/postgresql", "/run/mysqld", "/run/redis", "/run/valkey", "/run/memcached", "/run/nscd"),
    *("/run/systemd/resolve", "/tmp/mysql.sock", "/tmp/redis.sock", "/tmp/mongodb-27017.sock"),
    *("/tmp/.s.PGSQL.5432", "/tmp/.s.PGSQL.5433"),
)
"""What tests commonly talk to in /run and /tmp, which are otherwise private."""

_MOVED_BY = {
    "~/.config": "XDG_CONFIG_HOME",
    "~/.cache/huggingface": "HF_HOME",
    "~/.cache": "XDG_CACHE_HOME",
    "~/.local/share/pnpm": "PNPM_HOME",
    "~/.local/share": "XDG_DATA_HOME",
    "~/.cargo": "CARGO_HOME",
    "~/.gradle": "GRADLE_USER_HOME",
    "~/go": "GOPATH",
}


def find(*places: str) -> list[Path]:
    """Each place of these tables, as it is written and where a variable has moved it."""
    names = list(places)
    for usual, variable in _MOVED_BY.items():
        below = (place for place in places if f"{place}/".startswith(f"{usual}/"))
        names += (place.replace(usual, f"${variable}", 1) for place in below)
    # KUBECONFIG and GOPATH are lists.
    paths = expand(part for name in names for part in os.path.expandvars(name).split(":"))
    return [path for path in dict.fromkeys(paths) if path.is_absolute()]


def expand(paths: Iterable[str]) -> list[Path]:
    """Fills in `~` and variables. A path with an unset variable is left out."""
    filled = (path for path in map(os.path.expandvars, paths) if path and "$" not in path)
    return [Path(os.path.expanduser(path)) for path in filled]  # noqa: PTH111
