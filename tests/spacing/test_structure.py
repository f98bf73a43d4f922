"""Real parsers find the same structure, targets and code before and after, on generated documents.

Each document is fixed twice: by the model, and by a stand-in that splits every word it may.
"""

import ast
import csv
import io
import json
import random
from html.parser import HTMLParser

import mwparserfromhell
import pytest
from markdown_it import MarkdownIt
from stand_ins import EveryGap, fix_with

from hebspace_cli import Fixer

WORDS = "הילדים הגיעו הביתה מאוחר ספרים חדשים ירושלים בבוקר תוצאות המחקר עכשיו ישיבה".split()  # noqa: SIM905
SEAMS = (",", ".", ":", ";", "!", "?", "", "", "12", "abc", "...", " ,", " . ")
DOCUMENTS = 150


class Writer(random.Random):
    def glued(self, seams=SEAMS):
        return self.choice(WORDS) + self.choice(seams) + self.choice(WORDS)

    def name(self):
        return self.glued((",", ".", "", "12", "abc"))

    def prose(self):
        """It holds one space that must be restored, wherever it stands."""
        return f"{self.choice(WORDS)} {self.glued()} לפני,אחרי {self.choice(WORDS)}"

    def some(self, makers, separator, most=5):
        return separator.join(self.choice(makers)() for _ in range(self.randint(1, most)))


def markdown(w):
    labels = [f"{w.name()} {w.name()}" for _ in range(2)]

    def line():
        spans = [
            w.prose,
            lambda: f"[{w.prose()}]({w.choice(['', 'https://a.org/', '#', '../'])}{w.name()})",
            lambda: f'![{w.prose()}]({w.name()}({w.name()}) "{w.glued()} {w.glued()}")',
            lambda: f"[![{w.prose()}]({w.name()})](<{w.glued()} {w.name()}>)",
            lambda: f"[{w.prose()}][{w.choice(labels)}]",
            lambda: f"[{w.choice(labels)}]{w.choice(['', '[]'])}",
            lambda: f"`{w.glued()} {w.glued()}`",
            lambda: f"``{w.glued()} `{w.glued()}` {w.glued()}``",
            lambda: "{0}{1}{0}".format(w.choice(["*", "**", "_", "~~"]), w.prose()),
            lambda: f"<https://a.org/{w.name()}>",
            lambda: f'<span title="{w.glued()}">{w.prose()}</span>',
        ]
        return w.prose() + " " + w.some(spans, w.choice([" ", " ", ", ", f" {WORDS[0]} "]), 3)

    def fenced():
        fence, margin = w.choice(["```", "~~~", "````", "~~~~~"]), w.choice(["", "", "> ", "  "])
        lines = [fence + w.choice(["", "python"]), w.glued(), "", f"{w.glued()} ``", fence]
        return "\n".join(margin + line for line in lines)

    blocks = [
        line,
        fenced,
        lambda: f"{line()}\n{line()}",
        lambda: f"## {line()}",
        lambda: f"- {line()}\n- {line()}\n\n{line()}",
        lambda: f"> {line()}",
        lambda: f"{line()}\n\n    {w.glued()}\n\n\t{w.glued()} {w.glued()}",
        lambda: f"| {line()} | {w.prose()} |\n|---|:-:|\n| {w.prose()} | {line()} |",
    ]
    definitions = "\n".join(f'[{label}]: {w.name()} "{w.glued()}"' for label in labels)
    return f"{w.some(blocks, chr(10) * 2)}\n\n{definitions}\n".replace(
        "\n", w.choice(["\n", "\r\n"])
    )


def markdown_structure(text):
    def walk(tokens):
        for token in tokens:
            if token.type != "text":
                prose = token.type in ("inline", "image")
                yield token.type, token.attrs, token.info, "" if prose else token.content
                yield from walk(token.children or [])

    return list(walk(MarkdownIt().enable(["table", "strikethrough"]).parse(text)))


def wiki(w):
    def template(depth=0):
        value = template(depth + 1) if depth < 2 and w.random() < 0.4 else w.glued()
        gap = w.choice(["", "\n", "\n\n"])
        return f"{{{{{w.name()}{gap}|{w.name()} = {value}{gap}|[[{w.name()}]] {w.glued()}{gap}}}}}"

    parts = [
        w.prose,
        template,
        lambda: f"ב[[{w.glued()} {w.name()}]]{w.choice(['', 'ים'])}",
        lambda: f"[[{w.name()}({w.name()})#{w.name()}|{w.prose()}]]",
        lambda: f"[[קטגוריה:{w.glued()}]]",
        lambda: f"[[קובץ:{w.name()} {w.name()}.jpg|ממוזער|{w.prose()} [[{w.name()}]]]]",
        lambda: f"[https://a.org/{w.name()} {w.prose()}]",
        lambda: f'<ref name="{w.glued()}">{w.prose()}</ref>',
        lambda: "<{0}>{1}</{0}>".format(w.choice(["nowiki", "math", "pre"]), w.glued()),
        lambda: f"<!-- {w.glued()} -->",
        lambda: f"'''{w.prose()}'''",
        lambda: f"\n== {w.prose()} ==\n{w.choice('*:;')}{w.prose()}\n",
        lambda: f'\n{{| class="{w.name()}"\n|-\n| {w.prose()} || {template()}\n|}}\n',
    ]
    return w.some(parts, " ", 8)


def wiki_structure(text):
    code = mwparserfromhell.parse(text)
    verbatim = ("nowiki", "math", "pre")
    return (
        [type(node) for node in code.filter() if type(node).__name__ != "Text"],
        list(map(str, [*code.filter_templates(), *code.filter_comments()])),
        [str(link.title) for link in code.filter_wikilinks()],
        [str(link.url) for link in code.filter_external_links()],
        [str(t if t.tag in verbatim else list(map(str, t.attributes))) for t in code.filter_tags()],
    )


VERBATIM = ("pre", "code", "script", "style", "textarea")


def html(w, depth=0):
    def attributes():
        forms = (' title="{0} > {0}"', " alt='{0}'", "\n  data-x={1}", ' href = "{1}"', "")
        return w.some([lambda: w.choice(forms).format(w.glued(), w.name())], "", 3)

    parts = [
        lambda: f"<p{attributes()}>{w.prose()}&nbsp;&amp;{w.glued()}</p>",
        lambda: f"<img{attributes()} />",
        lambda: "<{0}{1}>{2}\n\n{2}</{0}>".format(w.choice(VERBATIM), attributes(), w.glued()),
        lambda: f"<pre><code>{w.glued()}</code>{w.glued()}</pre>",
        lambda: f"<!-- <b>{w.glued()}</b>\n{w.glued()} -->",
        lambda: f"<div{attributes()}>{html(w, depth + 1) if depth < 2 else w.prose()}</div>",
    ]
    return w.some(parts, w.choice(["", "\n", "\n    "]), 4)


def html_structure(text):
    class Events(HTMLParser):
        verbatim = 0

        def handle_starttag(self, tag, attributes):
            self.verbatim += tag in VERBATIM
            events.append((tag, attributes))

        def handle_endtag(self, tag):
            self.verbatim -= tag in VERBATIM
            events.append(tag)

        def handle_data(self, data):
            events.append(data if self.verbatim else data.replace(" ", ""))

        def handle_comment(self, data):
            events.append(data)

    events = []
    Events().feed(text)
    return events


def json_in_prose(w):
    def string():
        return w.glued() + w.choice(["", "", " }", ' "', " ] [", "\n", " " + w.glued()]) + w.name()

    def value(depth):
        kind = w.randrange(2) if depth == 0 else w.randrange(5) if depth < 3 else 2
        if kind == 0:
            return {string(): value(depth + 1) for _ in range(w.randint(1, 3))}
        if kind == 1:
            return [value(depth + 1) for _ in range(w.randint(1, 3))]
        return string() if kind < 4 else w.choice([12, -1.5, None, True])

    layout = w.choice([{}, {"indent": 2}, {"indent": "\t"}, {"separators": (",", ":")}])
    data = json.dumps(value(0), ensure_ascii=False, **layout)
    return w.choice(" \n").join([w.prose() + " §", data, "§ " + w.prose()])


def csv_in_prose(w):
    columns, table = w.randint(2, 5), io.StringIO()
    cells = [w.glued, w.name, lambda: w.choice(WORDS), lambda: str(w.randrange(99)), lambda: ""]
    cells.append(lambda: f"{w.glued()}{w.choice([' ', ', ', chr(10)])}{w.glued()}")
    writer = csv.writer(
        table,
        delimiter=w.choice(",;"),
        quoting=w.choice([csv.QUOTE_MINIMAL, csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
        lineterminator=w.choice(["\n", "\r\n"]),
    )
    writer.writerow(w.sample(WORDS, columns))
    writer.writerows([w.choice(cells)() for _ in range(columns)] for _ in range(w.randint(1, 5)))
    return f"{w.prose()}, §\n{table.getvalue()}§, {w.prose()}"


def python(w):
    statements = [
        lambda: f'{w.choice(WORDS)} = "{w.prose()[:20]} {w.glued()}"',
        lambda: f"print(f'{w.glued()} {{x}}', end={w.glued()!r})",
        lambda: f"def greet({WORDS[0]},{WORDS[1]}):\n    '''\n    {w.glued()}\n    '''",
        lambda: f'if x == "{w.glued()}":\n    raise ValueError(\n        "{w.glued()}"\n    )',
        lambda: f"items = [\n    {w.glued()!r},\n    ({w.glued()!r}, 2)\n]",
        lambda: f'text = """{w.glued()}\n\n{w.glued()}"""',
        lambda: f"x.append({WORDS[2]}.{WORDS[3]}[{WORDS[4]}])",
    ]
    return w.some(statements, "\n")


KINDS = {
    "markdown": (markdown, markdown_structure),
    "wiki": (wiki, wiki_structure),
    "html": (html, html_structure),
    "json": (json_in_prose, lambda text: json.loads(text.split("§")[1])),
    "csv": (csv_in_prose, lambda text: list(csv.reader(io.StringIO(text.split("§")[1])))),
    "python": (python, lambda text: ast.dump(ast.parse(text))),
}


@pytest.mark.parametrize("tidy", [False, True], ids=["default", "tidy"])
@pytest.mark.parametrize("kind", KINDS)
def test_the_structure_is_kept_and_its_prose_is_fixed(kind, tidy):
    write, structure = KINDS[kind]
    documents = [write(Writer(seed)) for seed in range(DOCUMENTS)]
    fixer = Fixer(tidy=tidy)
    fixed, shredded = fixer.fix_many(documents), fix_with(EveryGap(), documents, fixer)
    for document, *results in zip(documents, fixed, shredded, strict=True):
        expected = structure(document)
        for result in results:
            assert structure(result) == expected, f"{document}\n-----\n{result}"
    before, after = ("".join(texts).count("לפני,אחרי") for texts in (documents, fixed))
    assert after <= 0.02 * before
