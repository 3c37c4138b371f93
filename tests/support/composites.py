"""Two example photos in one image."""

from PIL import Image

from tests.support.paths import CAT, COFFEE


def compose_cat_and_coffee(is_cat_first, is_vertical=False):
    composite = Image.new("RGB", (400, 600) if is_vertical else (800, 300))
    for index, file in enumerate((CAT, COFFEE) if is_cat_first else (COFFEE, CAT)):
        composite.paste(Image.open(file).resize((400, 300)), (0, 300 * index) if is_vertical else (400 * index, 0))
    return composite
