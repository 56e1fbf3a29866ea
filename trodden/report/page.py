"""Filling the template. Text is escaped by Jinja, and the page's own policy forbids any request."""

import hashlib
from base64 import b64encode
from importlib.resources import files

import jinja2
from markupsafe import Markup

from trodden.report import wording

_SCRIPTS = ("text.js", "chart.js", "flow.js", "paths.js", "clicks.js")


def render(**sections: object) -> bytes:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("trodden.report", "assets"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"count": wording.count, "counted": wording.counted}
    templates.policies["json.dumps_kwargs"] = {
        "separators": (",", ":"),
        "ensure_ascii": False,
        "allow_nan": False,
    }
    style, script = _asset("report.css"), "\n".join(map(_asset, _SCRIPTS))
    own = {"style": style, "script": script, "style_hash": _hash(style), "script_hash": _hash(script)}
    page = templates.get_template("report.html").render(
        sections, **{name: Markup(text) for name, text in own.items()}
    )
    return page.encode()


def _asset(name: str) -> str:
    return (files("trodden.report") / "assets" / name).read_text("utf-8")


def _hash(text: str) -> str:
    return f"sha256-{b64encode(hashlib.sha256(text.encode()).digest()).decode()}"
