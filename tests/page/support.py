def box(page, name, side="#canvas"):
    return page.locator(f'{side} .box[data-name="{name}"]')
