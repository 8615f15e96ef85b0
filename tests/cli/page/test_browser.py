"""The page in Chromium. Screenshots land in each test's temporary folder: see `--basetemp`."""

import shutil

import pytest

from tests.cli.page.support import MARKUP, bad_night
from tests.support import OPERATOR, manifest, refuse

pytestmark = pytest.mark.browser

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
DESKTOP, PHONE = {"width": 1180, "height": 800}, {"width": 360, "height": 740}
VIEWS = {
    "light": {"color_scheme": "light", "viewport": DESKTOP},
    "dark": {"color_scheme": "dark", "viewport": DESKTOP},
    "phone": {"color_scheme": "dark", "viewport": PHONE},
}
UNFOLD = "document.querySelectorAll('details').forEach((fold) => { fold.open = true; })"
OVERFLOW = "document.documentElement.scrollWidth - document.documentElement.clientWidth"
# WCAG's ratio, for the least legible text on the page. A canvas turns any CSS colour into bytes.
LOWEST_CONTRAST = """() => {
  const pen = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  const luminance = (colour) => {
    pen.fillStyle = colour;
    pen.fillRect(0, 0, 1, 1);
    const [r, g, b] = [...pen.getImageData(0, 0, 1, 1).data].map((byte) =>
      byte <= 10 ? byte / 255 / 12.92 : ((byte / 255 + 0.055) / 1.055) ** 2.4);
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  const behind = (element) => {
    const colour = getComputedStyle(element).backgroundColor;
    return colour === "rgba(0, 0, 0, 0)" ? behind(element.parentElement) : colour;
  };
  const worded = [...document.querySelectorAll("header *, main *")].filter((element) =>
    [...element.childNodes].some((node) => node.data?.trim()));
  return Math.min(...worded.map((element) => {
    const ratio = luminance(getComputedStyle(element).color) / luminance(behind(element));
    return Math.max(ratio, 1 / ratio);
  }));
}"""


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    chromium = shutil.which("chromium")
    assert chromium, "There is no chromium on PATH. Run scripts/install-browser."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def visit(browser, cli, tmp_path):
    """Audits and opens the page. Any other request, error or breach of the policy fails."""
    file, pages, requests, complaints = tmp_path / "audit.html", [], set(), []

    def open_page(*arguments, **view):
        file.write_text(cli("audit", "--format", "html", *arguments).out, encoding="utf-8")
        page = browser.new_page(**view)
        pages.append(page)
        page.on("request", lambda request: requests.add(request.url))
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", lambda error: complaints.append(error))
        page.goto(file.as_uri())
        return page

    yield open_page
    for page in pages:
        page.close()
    assert (requests, complaints) == ({file.as_uri()}, [])


def groups_shown(page):
    return page.locator(".group > summary > .name:visible").all_text_contents()


@pytest.mark.parametrize("view", VIEWS)
def test_it_is_legible_and_fits(view, box, fleet, cli, visit, tmp_path):
    bad_night(fleet, cli, team=MARKUP + "w" * 150, why=MARKUP)
    fleet.publish("payments.yaml", "version: 1\nmode: enforse\n")
    billing = fleet.identifier("billing")
    refuse(
        box,
        by=OPERATOR,
        when=lambda call: call.region == "eu-west-1" or billing in call.parameters.values(),
    )

    page = visit("--region", "us-east-1", "--region", "eu-west-1", **VIEWS[view])
    page.screenshot(path=tmp_path / f"{view}.png", full_page=True)

    assert page.title() == "Incomplete, with 1 outage · retether audit"
    assert f"team={MARKUP}" in page.locator(".gap.missing .tags").inner_text()
    assert f"({MARKUP})" in page.locator(".gap.held .step").inner_text()
    assert page.locator("img").count() == 0
    paper = page.evaluate("getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0]")
    assert (int(paper) > 128) == (view == "light")
    page.evaluate(UNFOLD)
    assert page.evaluate(OVERFLOW) == 0
    assert page.evaluate(LOWEST_CONTRAST) >= 4.5


def test_the_first_screen_shows_the_problems(fleet, cli, visit, tmp_path):
    """Its screenshot is docs/report.png."""
    bad_night(fleet, cli)

    page = visit(**VIEWS["dark"], device_scale_factor=1.5)
    story = page.locator(".incident").first.bounding_box()
    clip = {"x": 0, "y": 0, "width": DESKTOP["width"], "height": story["y"] + story["height"] + 7}
    page.screenshot(path=tmp_path / "report.png", full_page=True, clip=clip)

    gaps = [gap.bounding_box() for gap in page.locator(".gap").all()]
    assert [gap["y"] + gap["height"] < DESKTOP["height"] for gap in gaps] == [True, True]


def test_it_reads_and_unfolds_without_javascript(fleet, cli, visit):
    bad_night(fleet, cli)

    page = visit(java_script_enabled=False)

    assert page.locator(".gap:visible").count() == 2
    assert page.get_by_role("searchbox").count() == 0
    assert not page.get_by_text("api-blue").is_visible()
    page.locator(".group > summary", has_text="api").click()
    assert page.get_by_text("api-blue").is_visible()


def test_the_filter_finds_names_and_never_hides_what_was_not_checked(fleet, cli, visit):
    bad_night(fleet, cli)
    fleet.publish("payments.yaml", "version: 1\nmode: enforse\n")
    page = visit()
    before, search = page.locator("main").inner_text(), page.get_by_role("searchbox")
    member = fleet.members("api-blue")[0]

    page.keyboard.press("/")
    page.keyboard.type(member.upper())
    assert groups_shown(page) == ["api"]
    assert page.locator(".match:visible").all_inner_texts() == [f"{member}:8080"]

    search.fill("internal-alb held")
    assert groups_shown(page) == ["search"]

    search.fill("grafana")
    assert page.locator(".title:visible").all_inner_texts() == ["Unprotected"]

    search.fill("(.*")
    assert page.get_by_role("status").inner_text() == "No match"
    assert page.locator(".notice").is_visible()

    search.fill("")
    assert page.locator("main").inner_text() == before


def test_a_thousand_groups_and_a_thousand_targets_stay_short(box, fleet, visit, tmp_path):
    wanted = {f"service-{number:04}": ["172.31.0.1"] for number in range(999)}
    wanted["wide"] = [f"172.30.{number // 250}.{number % 250 + 1}" for number in range(1000)]
    for name, addresses in wanted.items():
        fleet.target_group(name, target_type="ip", listener=name == "wide")
        present = addresses[400:] or addresses
        fleet.register(name, *({"Id": each, "AvailabilityZone": "all"} for each in present))
    box.clock.advance(30)
    entries = (
        {"name": name, "targets": [{"id": each, "availability_zone": "all"} for each in addresses]}
        for name, addresses in wanted.items()
    )
    (tmp_path / "fleet.json").write_text(manifest(*entries))

    page = visit("--manifest", tmp_path / "fleet.json", **VIEWS["light"])
    page.screenshot(path=tmp_path / "thousand.png", full_page=True)

    assert page.locator(".group").count() == 1000
    assert groups_shown(page)[0] == "wide"
    assert page.locator(".gap .line").inner_text().startswith("400 targets")
    assert page.evaluate("document.documentElement.scrollHeight") < 2 * DESKTOP["height"]

    search = page.get_by_role("searchbox")
    search.fill("service-09")
    assert groups_shown(page) == [f"service-{number:04}" for number in range(900, 999)]
    assert page.get_by_role("status").inner_text() == "99 of 1,000"

    search.fill("172.30.3.250")
    assert page.locator(".match:visible").all_inner_texts() == ["172.30.3.250:80"]
    page.set_viewport_size(PHONE)
    assert page.evaluate(OVERFLOW) == 0
