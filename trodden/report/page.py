"""Filling the template. Text is escaped by Jinja, and the page's own policy forbids any request."""

import hashlib
import shlex
from base64 import b64encode
from functools import cache
from importlib.resources import files

import jinja2
from markupsafe import Markup

from trodden.report import wording
from trodden.report.addresses import address

_SCRIPTS = ("text", "chart", "rates", "flow", "search", "paths", "funnels", "clicks", "today", "router")


def render(**sections: object) -> bytes:
    style, script = _asset("report.css"), "\n".join(_asset(f"{name}.js") for name in _SCRIPTS)
    own = {"style": style, "script": script, "style_hash": _hash(style), "script_hash": _hash(script)}
    page = _templates().get_template("report.html")
    return page.render(sections, **{name: Markup(text) for name, text in own.items()}).encode()


@cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("trodden.report", "assets"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {
        each.__name__: each
        for each in (
            wording.count,
            wording.counted,
            wording.signed,
            wording.percent,
            wording.long_day,
            wording.moment,
            shlex.quote,
        )
    }
    templates.globals["address"] = address
    templates.policies["json.dumps_kwargs"] = {
        "separators": (",", ":"),
        "ensure_ascii": False,
        "allow_nan": False,
    }
    return templates


def _asset(name: str) -> str:
    return (files("trodden.report") / "assets" / name).read_text("utf-8")


def _hash(text: str) -> str:
    return f"sha256-{b64encode(hashlib.sha256(text.encode()).digest()).decode()}"
