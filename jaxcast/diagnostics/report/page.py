"""One self-contained HTML page. Every piece of text is escaped, and the page may run nothing."""

import base64
import io
from collections import Counter
from dataclasses import dataclass
from html import escape

import matplotlib
import pandas as pd
from matplotlib.figure import Figure

from jaxcast.diagnostics.plots import style

_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #22262b; background: #f5f6f8; margin: 0 }
main { max-width: 1380px; margin: auto; padding: 8px 14px 40px }
h1 { font-size: 1.6rem; margin: .7em 0 .1em } h2 { font-size: 1.25rem; margin: 1.4em 0 .5em }
h1, h2, h3, p { overflow-wrap: anywhere } h3 { font-size: 1rem; margin: 0 0 .4em }
.cards { columns: 400px; column-gap: 14px }
figure { background: #fff; border: 1px solid #dfe3e8; border-radius: 8px; padding: 12px;
  margin: 0 0 14px; break-inside: avoid }
img { width: 100%; max-width: 640px; display: block; margin: auto }
figcaption, .lead { color: #56606b; font-size: .9rem } figcaption { margin-top: .5em }
summary { cursor: pointer; margin: .6em 0 } summary h2 { display: inline; font-size: 1.1rem }
.cards:has(> :only-child) { columns: auto } .scroll { overflow-x: auto }
table { border-collapse: collapse; font-size: .9rem; font-variant-numeric: tabular-nums }
th, td { text-align: left; padding: 4px 18px 4px 0; border-bottom: 1px solid #eceef1 }
.scroll th, .scroll td { white-space: nowrap } .wrap td { overflow-wrap: anywhere }
.wrap th { vertical-align: top }
@media (max-width: 560px) { table { font-size: .74rem } th, td { padding-right: 7px } }
"""
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


@dataclass(frozen=True)
class Card:
    title: str
    content: Figure | pd.DataFrame | dict[str, str]
    caption: str
    """How to read it."""


@dataclass(frozen=True)
class Page:
    title: str
    lead: str
    sections: dict[str, list[Card]]
    folded: tuple[str, ...] = ()
    """The sections that open on a click."""

    def figures(self) -> dict[str, Figure]:
        """By title, with a number after one that repeats."""
        figures, seen = {}, Counter()
        for card in (card for section in self.sections.values() for card in section):
            if isinstance(card.content, Figure):
                seen[card.title] += 1
                figures[card.title + f" {seen[card.title]}" * (seen[card.title] > 1)] = card.content
        return figures

    def html(self) -> str:
        body = ""
        for heading, cards in self.sections.items():
            figures = [card for card in cards if isinstance(card.content, Figure)]
            tables = [card for card in cards if not isinstance(card.content, Figure)]
            title = f"<h2>{escape(heading)}</h2>" * bool(cards)
            content = "".join(map(_card, tables))
            content += f'<div class="cards">{"".join(map(_card, figures))}</div>\n'
            if heading in self.folded:
                body += f"<details><summary>{title}</summary>{content}</details>"
            else:
                body += title + content
        return (
            '<!doctype html>\n<html lang="en"><meta charset="utf-8">'
            '<meta name="viewport" content="width=device-width, initial-scale=1">'
            f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
            f"<title>{escape(self.title)}</title><style>{_STYLE}</style>\n"
            f'<main><h1>{escape(self.title)}</h1><p class="lead">{escape(self.lead)}</p>\n'
            f"{body}</main></html>\n"
        )


def _card(card: Card) -> str:
    if isinstance(card.content, Figure):
        content = f'<img alt="{escape(card.title)}" src="{_as_image(card.content)}">'
    elif isinstance(card.content, dict):
        rows = (
            f"<tr><th>{escape(n)}</th><td>{escape(x)}</td></tr>" for n, x in card.content.items()
        )
        content = f'<table class="wrap">{"".join(rows)}</table>'
    else:
        table = card.content.to_html(index=False, border=0, na_rep="", float_format="{:.4g}".format)
        content = f'<div class="scroll">{table}</div>'
    caption = f"<figcaption>{escape(card.caption)}</figcaption>"
    return f"<figure><h3>{escape(card.title)}</h3>{content}{caption}</figure>\n"


def _as_image(figure: Figure) -> str:
    """SVG whose text stays text, so that the browser's fonts draw names in any script."""
    buffer = io.BytesIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}), style.any_script():
        figure.savefig(buffer, format="svg", dpi=150, metadata={"Date": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(buffer.getvalue()).decode()}"
