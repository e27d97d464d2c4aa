"""Small widgets that every panel is built from."""

import html
import io
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from importlib.resources import files
from typing import Any

import anywidget
import ipywidgets as ui
import traitlets
from PIL.Image import Image

from vidkit.errors import VidkitError
from vidkit.files import printable
from vidkit.widgets.latest import in_background

# In CSS pixels. An upright phone video would otherwise push the controls off the screen.
_MOST_HEIGHT = 380
#: A menu's value for `None`, which itself would show as no choice at all.
NOT_SET = object()

#: Corners as `(x, y)`, each from 0 to 1 across the picture.
Points = list[tuple[float, float]]

# Faster than this, a browser and a kernel spend their time on messages.
_SHORTEST_STEP_MS = 40


def styled(kind: Any, css: str, *arguments: Any, **traits: Any) -> Any:
    """A widget with a class from `panel.css`."""
    # `add_class` would cost a second message for each of hundreds of widgets.
    return kind(*arguments, _dom_classes=[f"vk-{css}"], **traits)


def box(css: str, *children: Any) -> Any:
    return styled(ui.Box, css, children)


def button(label: str, icon: str, pressed: Callable[[], object], tooltip: str = "") -> Any:
    widget = ui.Button(description=label, icon=icon, tooltip=tooltip or label)
    widget.on_click(lambda _: pressed())
    return widget


def on_choice(widget: Any, chose: Callable[[], object]) -> None:
    """Call `chose` when a person changes a widget, but not when drawing does."""
    widget.observe(lambda _: in_background() or chose(), "value")


def reveal(widget: Any, shown: object) -> None:
    widget.layout.display = None if shown else "none"


def mark(widget: Any, css: str, marked: object) -> None:
    (widget.add_class if marked else widget.remove_class)(f"vk-{css}")


def descendants(widget: Any) -> Iterator[Any]:
    """A widget and all within it, the innermost first."""
    for child in getattr(widget, "children", ()):
        yield from descendants(child)
    yield widget


def unquoted(path: str) -> str:
    """File managers put quotes around a copied path."""
    return path.strip().removeprefix('"').removesuffix('"')


def offer(menu: Any, options: Sequence[tuple[str, Any]]) -> Any:
    """Fill a menu with `(label, value)` pairs, keep its choice if possible, and return that."""
    if list(menu.options) != list(options):
        same = (
            n for n, each in enumerate(options) if menu.label == each[0] or menu.value == each[1]
        )
        place = next(same, 0)
        menu.options = options
        menu.index = place if options else None
    return menu.value


def chosen(value: Any) -> Any:
    return None if value is NOT_SET else value


def asset(name: str) -> str:
    return files("vidkit.widgets").joinpath(name).read_text(encoding="utf-8")


def explain(error: BaseException) -> str:
    return str(error) if isinstance(error, VidkitError) else f"{type(error).__name__}: {error}"


def close_widgets(widgets: Iterable[Any]) -> None:
    """Close widgets with all that they hold; ipywidgets keeps each one alive until then."""
    for widget in [each for outer in widgets for each in descendants(outer)]:
        close_widgets(getattr(widget, part) for part in ("layout", "style") if part in widget.keys)
        widget.unobserve_all()
        widget.close()


class Note:
    """Plain text. It is the only way that words reach a panel's page, so none become HTML."""

    def __init__(self, css: str, text: str = "") -> None:
        self.widget = styled(ui.HTML, css)
        self.show(text)

    def show(self, text: str) -> None:
        self.text = text
        self.widget.value = html.escape(printable(text, keep="\n\t"))


class KeptChoices:
    """Menus, sliders and boxes whose values a panel remembers. `changed` is told of each change."""

    def __init__(self, changed: Callable[[], None]) -> None:
        self._changed = changed
        self._widgets: dict[str, Any] = {}
        # A menu's options and a slider's range are known only once the source has been read.
        self._waiting: dict[str, Any] = {}

    def add(self, **widgets: Any) -> None:
        self._widgets |= widgets
        for name, widget in widgets.items():
            on_choice(widget, partial(self._on_choice, name))

    def state(self) -> dict[str, Any]:
        values = {name: each.value for name, each in self._widgets.items()} | self._waiting
        return {name: value for name, value in values.items() if value is not None}

    def resume(self, state: Mapping[str, Any]) -> None:
        self._waiting = {name: state[name] for name in self._widgets if name in state}

    def take_up(self) -> None:
        """Give the remembered values to the widgets that can hold them by now."""
        for name, value in self._waiting.copy().items():
            widget = self._widgets[name]
            with suppress(traitlets.TraitError, TypeError):
                if not hasattr(widget, "max") or value <= widget.max:  # A slider would clamp it.
                    widget.value = value
                    self._on_choice(name)

    def _on_choice(self, name: str) -> None:
        self._waiting.pop(name, None)
        self._changed()


class Figure:
    """A picture under a caption, with room for a layer on top that takes the mouse."""

    def __init__(
        self, caption: str = "", layer: Any = None, *, lossless: bool = False, tall: bool = False
    ) -> None:
        self._tall = tall
        self.caption = Note("caption", caption)
        self.image = ui.Image(format="png" if lossless else "jpeg")
        reveal(self.image, False)
        self._canvas = box("canvas", self.image, *([] if layer is None else [layer]))
        self.widget = box("figure", self.caption.widget, self._canvas)
        self._key: object = None

    def show(self, picture: Image | None, caption: str | None = None) -> None:
        self._key = None
        if picture is not None:
            encoded = io.BytesIO()
            picture.save(encoded, self.image.format, quality=90, compress_level=1)
            self.image.value = encoded.getvalue()
            if not self._tall:
                width = round(_MOST_HEIGHT * picture.width / picture.height)
                self._canvas.layout.max_width = f"{width}px"
        reveal(self.image, picture is not None)
        if caption is not None:
            self.caption.show(caption)

    @property
    def drawn(self) -> bool:
        return bool(self.image.layout.display != "none")

    def show_once(self, key: object, draw: Callable[[], Image], caption: str | None = None) -> None:
        """Draw only if `key` differs from the last one."""
        if key != self._key or not self.drawn:
            self.show(draw(), caption)
            self._key = key

    def waiting(self, waiting: bool) -> None:
        """Dim a picture whose successor is on its way."""
        mark(self.widget, "waiting", waiting)


class Pointer(anywidget.AnyWidget):
    """A clear layer over a picture. It reports a clicked point, or a drawn shape's corners."""

    _esm = asset("pointer.js")
    tool = traitlets.Enum(["none", "point", "shape"]).tag(sync=True)
    #: Where an upright line stands, from 0 to 1.
    mark = traitlets.Float(None, allow_none=True).tag(sync=True)
    #: From and to, likewise: the part that is not shaded, and one that is outlined.
    stretch = traitlets.List(traitlets.Float(), [0.0, 1.0]).tag(sync=True)
    band = traitlets.List(traitlets.Float()).tag(sync=True)

    def __init__(self, tool: str, pointed: Callable[[Points], None]) -> None:
        super().__init__(tool=tool)
        self.pointed = pointed
        self.add_class("vk-pointer")
        self.on_msg(self._on_message)

    def _on_message(self, _: object, content: dict[str, Any], __: object) -> None:
        self.pointed([(x, y) for x, y in content["points"]])


class Stepper:
    """A slider with step buttons and a readout, and on request a play button."""

    def __init__(self, unit: str, moved: Callable[[], None], *, play: bool = False) -> None:
        self._moved = moved
        self.slider = ui.IntSlider(max=0, readout=False)
        self.readout = Note("readout")
        self.back = button("", "step-backward", lambda: self.step(-1), f"Previous {unit}")
        self.forward = button("", "step-forward", lambda: self.step(1), f"Next {unit}")
        parts = [self.back, self.forward, self.slider, self.readout.widget]
        # Only a clock. If it held the position, it would undo every jump made while it plays.
        self.play = ui.Play(max=2**31, show_repeat=False) if play else None
        if self.play is not None:
            parts.insert(0, self.play)
            self.play.observe(self._on_tick, "value")
            self.play.observe(self._on_playing, "playing")
        self.widget = box("stepper", *parts)
        self.slider.observe(lambda _: moved(), "value")

    @property
    def position(self) -> int:
        return int(self.slider.value)

    @property
    def playing(self) -> bool:
        return self.play is not None and bool(self.play.playing)

    def go(self, position: int) -> None:
        self.slider.value = position

    def step(self, by: int) -> None:
        self.go(self.position + by)

    def span(self, count: int, per_second: float = 1) -> None:
        self.slider.max = count - 1
        if self.play is not None:
            interval = max(1000 / per_second, _SHORTEST_STEP_MS)
            self.play.interval = round(interval)
            self.play.step = max(1, round(interval * per_second / 1000))

    def _on_tick(self, change: Any) -> None:
        if self.playing:
            self.step(change.new - change.old)
            change.owner.playing = self.position < self.slider.max

    def _on_playing(self, change: Any) -> None:
        if change.new and self.position == self.slider.max:
            self.go(0)
        elif not change.new:
            self._moved()
