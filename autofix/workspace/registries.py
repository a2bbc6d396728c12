"""What `setup` needs of package registries: their logins, or only their hosts."""

from collections.abc import Mapping

from autofix.workspace import logins, places, variables
from autofix.workspace.access import Access, CacheWrites, hosts_in
from autofix.workspace.trees import Files

_PUBLIC = (
    *("pypi.org", "files.pythonhosted.org", "registry.npmjs.org", "registry.yarnpkg.com"),
    *("repo.yarnpkg.com", "npm.jsr.io", "jsr.io", "index.crates.io", "static.crates.io"),
    *("crates.io", "proxy.golang.org", "sum.golang.org", "rubygems.org", "index.rubygems.org"),
    *("repo.maven.apache.org", "repo1.maven.org", "plugins.gradle.org", "api.nuget.org"),
    *("repo.packagist.org", "repo.hex.pm", "conda.anaconda.org", "pub.dev"),
)
_SETTINGS = (".npmrc", ".yarnrc.yml", "uv.toml", ".cargo/config.toml", "requirements.txt")
_LOCK_FILES = ("package-lock.json", "yarn.lock", "uv.lock", "poetry.lock", "Gemfile.lock")
_KEYS_OF_A_SOURCE = ("resolved", "registry", "url =", "remote:")


def with_logins() -> Access:
    """For setup on code that people have accepted, which may fetch from anywhere."""
    stores = places.find(*places.REGISTRY_LOGINS, *places.REGISTRY_SETTINGS)
    names = f"(?!CI_){variables.of(variables.REGISTRIES)}"  # Those are GitLab's job token.
    return Access(stores, names, any_host=True, cache_writes=CacheWrites.USER)


def hosts(environment: Mapping[str, str], command: str, base: Files) -> list[str]:
    """The public registries, and those that the user, the command or the base's files name."""
    texts = [command, *variables.registry_values(environment), *variables.proxies(environment)]
    settings = [
        *map(logins.read, places.find(*places.REGISTRY_SETTINGS)),
        *map(base.read, _SETTINGS),
    ]
    texts += (line for text in settings for line in text.splitlines() if line.lstrip()[:1] != "#")
    locked = (line for name in _LOCK_FILES for line in base.read(name).splitlines())
    texts += (line for line in locked if any(key in line for key in _KEYS_OF_A_SOURCE))
    return [*(f"{host}:443" for host in _PUBLIC), *hosts_in(texts)]
