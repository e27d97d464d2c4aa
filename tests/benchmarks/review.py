"""The review page with 20,000 rows, from disk and served: python -m tests.benchmarks.review"""

import tempfile
from pathlib import Path
from statistics import median
from time import perf_counter

from tests.review.made_up import made_up_page
from tests.review.serving import browser, review

ROWS, ROUNDS = 20_000, 3
PAINTED = "new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"
SET = "form.elements.{0}.value = '{1}'; form.oninput({{target: form.elements.{0}}})"
STEPS = {
    "next row": "step(1)",
    "search": SET.format("text", "dog"),
    "show all again": SET.format("text", ""),
    "sort": SET.format("sort", "key"),
    "last page": "turnTo(byId('page').length - 1)",
}
DECIDE = "decide('keep'); sending"


def measure(chromium, title, url, steps):
    times = {name: [] for name in ("open", *steps)}
    for _ in range(ROUNDS):
        page = chromium.new_page(viewport={"width": 1280, "height": 800})
        for name, seconds in times.items():
            start = perf_counter()
            if name == "open":
                page.goto(url)
            page.evaluate(f"Promise.resolve(eval({steps.get(name, '')!r})).then(() => {PAINTED})")
            seconds.append(perf_counter() - start)
        page.close()
    told = (f"{name} {1000 * median(each):.0f} ms" for name, each in times.items())
    print(f"{title}: {', '.join(told)}")


def main():
    with tempfile.TemporaryDirectory() as name, browser() as chromium:
        path = made_up_page(folder := Path(name), ROWS, cameras=4)
        print(f"{ROWS} sources with an event or a doubt each, {path.stat().st_size / 1e6:.1f} MB")
        measure(chromium, "from disk", path.as_uri(), STEPS)
        rows = (f"clip.mp4,{n / 10_000},{'dog' if n % 3 else 'cat'},{n % 97}" for n in range(ROWS))
        (folder / "rows.csv").write_text("\n".join(["path,start_seconds,label,score", *rows]))
        with review(folder / "rows.csv") as server:
            measure(chromium, "served", server.url, STEPS | {"decide": f"step(0); {DECIDE}"})


if __name__ == "__main__":
    main()
