import json
import re
import shutil
import subprocess
from collections import Counter
from html import unescape
from html.parser import HTMLParser

import numpy as np
import pytest
from shard_samples import CLEAN, GLUED, GLUED_WORDS, PATIENCE, corpus, fix, line, write

from hebspace_cli.edits import MODEL, Edits
from hebspace_cli.shards.formats import line_source, stream
from hebspace_cli.shards.review import report
from hebspace_cli.shards.review.examples import gather_examples
from hebspace_cli.shards.review.tally import SAMPLE_KEPT

HOSTILE = "\x1b[2J<img src=x>\n\ud83d "
BROWSER = shutil.which("chromium") or shutil.which("chromium-browser")


def page_of(folder, data, *options, name="in.jsonl"):
    source = write(folder / name, data)
    fix(source, "-o", folder / f"out-{name}", "--report", folder / "report.html", *options)
    return (folder / "report.html").read_text(encoding="utf-8")


def escaped_line(text, **others):
    return json.dumps({"text": text, **others}).encode() + b"\n"


def sampled_rows(page):
    """By rule, the row of each edit in its sample."""
    part = page.partition("Random edits")[2].partition("Least certain")[0]
    sections = (section.partition('"') for section in part.split('<h3 id="')[1:])
    return {rule: [int(n) for n in re.findall(r"jsonl:(\d+)", rest)] for rule, _, rest in sections}


def test_it_is_self_contained_and_corpus_text_stays_text(tmp_path):
    data = escaped_line(HOSTILE + GLUED_WORDS, site=f"<script>{HOSTILE}") + corpus(30)
    page = page_of(tmp_path, data, "--by", "site", "--protect", "<link>", name="<script>.jsonl")
    tags, words = {}, []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.setdefault(tag, {}).update(attributes)
    parser.handle_data = words.append
    parser.feed(page)
    assert not tags.keys() & {"script", "img", "link"}
    text = "".join(words)
    assert r"\x1b[2J<img src=x> ¶ \ud83d הילדים הלכו לבית הספר" in text
    assert r"<script>\x1b[2J<img src=x>" in text
    assert "11לבית הספר" in text
    assert re.search("10 · [a-z-]+הגיעו. הלילה", text)
    assert "21spaces inserted" in text


def test_direction_marks_are_not_shown(tmp_path):
    page = page_of(tmp_path, line("\u202bהם \u200fהגיעו.\u202c\u2067הלילה\u2069 אל העיר"))
    assert "הם הגיעו.<mark> </mark>הלילה אל העיר" in page
    assert not re.search(r"\\u20|[\u200e\u200f\u202a-\u202e\u2066-\u2069]", page)


def test_removals_are_shown(tmp_path):
    page = page_of(tmp_path, line("אמרתי שלום , ואז הלכתי"), "--tidy")
    assert page.count("שלום<del> </del>,") == 2  # in the sample, and among the most frequent
    assert "<b>1</b><p>spaces removed" in page


def test_samples_are_uniform_and_ignore_batches_and_workers(tmp_path, monkeypatch):
    # The first half of the rows has three quarters of each kind of edit.
    data = line(f"{GLUED} {GLUED_WORDS} " * 3) * 500 + line(f"{GLUED} {GLUED_WORDS}") * 500
    monkeypatch.chdir(tmp_path)
    rows = []
    for name in "abcde":
        fix(write(tmp_path / f"{name}.jsonl", data).name, "-o", "out", "--report", "report.html")
        page = (tmp_path / "report.html").read_text(encoding="utf-8")
        samples = sampled_rows(page)
        assert [len(sample) for sample in samples.values()] == [SAMPLE_KEPT] * 2
        rows += [row for sample in samples.values() for row in sample]
    quarters = Counter((row - 1) // 250 for row in rows)
    shares = [quarters[quarter] / len(rows) for quarter in range(4)]
    assert shares == pytest.approx([3 / 8, 3 / 8, 1 / 8, 1 / 8], abs=0.08)
    for module in (line_source, stream):
        monkeypatch.setattr(module, "BATCH_BYTES", 30_000)
    fix("e.jsonl", "-o", "out", "--report", "report.html", "--workers", 3)
    assert (tmp_path / "report.html").read_text(encoding="utf-8") == page


def test_sure_scores_are_told_apart():
    scores = np.array([0.3, 0.9, 0.994, 0.999, 0.9999, 0.99999, 1, 1], np.float32)
    edits = Edits(None, scores, np.full(len(scores), MODEL), None, None, None)
    chart = report._histogram(gather_examples(edits, []).logits)
    bars = [(int(n), float(low)) for n, low in re.findall(r'title="(\d+) from ([\d.]+)', chart)]
    assert [n for n, _ in bars if n] == [1] * 6 + [2]
    assert all(low <= s for low, s in zip((low for n, low in bars if n), scores, strict=False))


MEASURE = """
<iframe src="report.html" width="WIDTH" height="900" style="border: 0"></iframe><pre></pre>
<script>
onload = () => {
  const page = frames[0].document, all = (s) => [...page.querySelectorAll(s)];
  const range = page.createRange();
  const box = (node) => (range.selectNode(node), range.getClientRects());
  const mark = page.querySelector(".frequent mark");
  document.querySelector("pre").textContent = JSON.stringify({
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    before: box(mark.previousSibling)[0].left,
    mark: mark.getBoundingClientRect().left,
    markWidth: mark.getBoundingClientRect().width,
    after: box(mark.nextSibling)[0].left,
    bars: all(".track div").map((bar) => bar.getBoundingClientRect().width),
    histogram: Math.max(...all(".bars div").map((bar) => bar.getBoundingClientRect().height)),
    intruders: all("img, script").length,
  });
};
</script>
"""


@pytest.mark.skipif(not BROWSER, reason="needs Chromium")
@pytest.mark.parametrize("width", [1280, 360])
def test_a_browser_lays_it_out(tmp_path, width):
    data = escaped_line(HOSTILE + GLUED_WORDS + "x" * 99, site="w" * 300) + line(site="a") * 2
    page_of(tmp_path, data + line(CLEAN, site="a") * 9, "--by", "site", name=f"{'n' * 99}.jsonl")
    frame = write(tmp_path / "frame.html", MEASURE.replace("WIDTH", str(width)).encode())
    options = "--headless", "--no-sandbox", "--disable-gpu", "--allow-file-access-from-files"
    offline = "--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"
    profile = f"--user-data-dir={tmp_path / 'profile'}"
    command = [BROWSER, *options, *offline, profile, "--dump-dom", frame.as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE, check=True)
    seen = json.loads(unescape(re.search("<pre>(.*?)</pre>", dom.stdout)[1]))
    assert (seen["overflow"], seen["intruders"]) == (0, 0)
    assert seen["after"] < seen["mark"] < seen["before"]  # right to left
    assert seen["markWidth"] > 2 and seen["histogram"] > 50
    assert seen["bars"][0] > 3 * seen["bars"][1] > 0
