"""The optional full-screen page, on a guest that has the packages which the kit names for it."""

from matplotlib.image import imread

from tests.vm import commissioning as page
from tests.vm.commissioning import say
from tests.vm.guest import Guest, wait_for
from tests.vm.image import build_image
from tests.vm.small_site import scripted_log, write_small_site

# Port 8080 in hexadecimal, as the far end of a connection.
PAGE_IS_ASKING = "grep -q ' 0100007F:1F90 01 ' /proc/net/tcp"


def picture_kiosk(work, folder):
    image, site_path = build_image(work, kiosk=True), write_small_site(folder / "site", 1)
    page.build_kit(folder)
    plc, port = page.plc_for(site_path, [scripted_log(strokes=8)])
    picture = folder / "kiosk.png"

    def page_is_drawn():
        guest.qmp("screendump", filename=str(picture), format="png")
        pixels = imread(picture)[..., :3]
        return pixels.mean() > 0.4 and pixels.std() > 0.08  # a console is black, a blank page flat

    with plc, Guest(image, folder / "pc", port, display=True) as guest:
        guest.power_on()
        page.install(guest, page.kit_stick(folder, folder / "kit"), "--kiosk")
        say("After a power cut the page must come up by itself")
        guest.cut_power()
        guest.power_on()
        wait_for("the browser", lambda: guest.attempt(PAGE_IS_ASKING)[0] == 0, pause_s=5)
        wait_for("the page", page_is_drawn, pause_s=10)
    say(f"Look at {picture}")
