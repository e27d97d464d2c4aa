"""The review page with 5,000 events and as many doubts: python -m tests.benchmarks.review"""

import tempfile
from pathlib import Path
from statistics import median
from time import perf_counter

from tests.motion.pages import browser, made_up_page

EVENTS, ROUNDS = 5000, 5
PAINTED = "new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"
CHOOSE = "form.elements.label.value = '{}'; form.dispatchEvent(new Event('input'))"
STEPS = {
    "next event": "document.getElementById('next').click()",
    "filter to a third": CHOOSE.format("dog"),
    "show all again": CHOOSE.format(""),
    "jump to the end": "scrollTo(0, document.body.scrollHeight)",
}


def main():
    with tempfile.TemporaryDirectory() as folder, browser() as chromium:
        path = made_up_page(Path(folder), EVENTS, cameras=4, doubts=EVENTS)
        print(f"{EVENTS} events and doubts, {path.stat().st_size / 1e6:.1f} MB")
        for width in (1280, 360):
            times = {name: [] for name in ("open", *STEPS)}
            for _ in range(ROUNDS):
                page = chromium.new_page(viewport={"width": width, "height": 800})
                for name, seconds in times.items():
                    start = perf_counter()
                    if name == "open":
                        page.goto(path.as_uri())
                    page.evaluate(f"{STEPS.get(name, '')}; {PAINTED}")
                    seconds.append(perf_counter() - start)
                page.close()
            told = (f"{name} {1000 * median(each):.0f} ms" for name, each in times.items())
            print(f"{width} pixels wide: {', '.join(told)}")


if __name__ == "__main__":
    main()
