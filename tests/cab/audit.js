// What is wrong with the page as it stands: poor contrast, small targets, overflow, cut-off text.
() => {
  const faults = [];
  const parse = (colour) => colour.match(/[\d.]+/g)?.map(Number) ?? [0, 0, 0, 0];
  const opaque = (colour) => (colour[3] ?? 1) === 1;
  const luminance = (colour) =>
    colour
      .slice(0, 3)
      .map((part) => part / 255)
      .map((part) => (part <= 0.04045 ? part / 12.92 : ((part + 0.055) / 1.055) ** 2.4))
      .reduce((sum, part, i) => sum + part * [0.2126, 0.7152, 0.0722][i], 0);

  function backdrop(element) {
    if (element instanceof SVGTextContentElement) {
      const box = element.getBoundingClientRect();
      const under = document.elementsFromPoint(box.x + box.width / 2, box.y + box.height / 2);
      // A mark that is scrolled out of sight has nothing under it, so it is judged by its own box.
      const own = element.matches(".flag-mark, .cell-name") && element.previousElementSibling;
      const filled = under.find((shape) => shape.matches(".cell, .flag, .band")) ?? own;
      if (filled) return parse(getComputedStyle(filled).fill);
    }
    const colour = parse(getComputedStyle(element).backgroundColor);
    return opaque(colour) ? colour : backdrop(element.parentElement);
  }

  const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  let seen = 0;
  while (texts.nextNode()) {
    const { data, parentElement: element } = texts.currentNode;
    if (!data.trim()) continue;
    seen++;
    const style = getComputedStyle(element);
    const ink = parse(element instanceof SVGElement ? style.fill : style.color);
    const [dark, light] = [ink, backdrop(element)].map(luminance).sort((a, b) => a - b);
    if ((light + 0.05) / (dark + 0.05) < 4.5) faults.push(`contrast: ${data}`);
    if (parseFloat(style.fontSize) < 12) faults.push(`small type: ${data}`);
    if (/undefined|NaN|null|\[object/.test(data)) faults.push(`not words: ${data}`);
  }
  if (seen < 20) faults.push("the page is empty");

  for (const target of document.querySelectorAll("a, button:not([hidden]), input")) {
    const { width, height } = target.getBoundingClientRect();
    if (Math.min(width, height) < 60) faults.push(`small target: ${target.textContent}`);
  }
  const root = document.documentElement;
  if (root.scrollWidth > innerWidth || root.scrollHeight > innerHeight)
    faults.push("the page scrolls");
  const boxes =
    "main, .banner, .banner .words, .card, .figure, .ahead, .form .heading, .key, .lamp, header .field, .tag, button, nav a, .fields, .part";
  for (const box of document.querySelectorAll(boxes)) {
    const tall = !box.matches(".tag, .figure, header .field") && box.scrollHeight > box.clientHeight + 4;
    if (box.scrollWidth > box.clientWidth + 1 || tall)
      faults.push(`overflow of ${box.className}: ${box.textContent.slice(0, 60)}`);
  }
  return faults;
};
