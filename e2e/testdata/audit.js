// An expression whose value lists what is wrong with the page.
(() => {
  const faults = new Set();
  const channels = (colour) => colour.match(/[\d.]+/g).map(Number);
  const luminance = (colour) => {
    const [r, g, b] = channels(colour).map((v) => (v /= 255) <= 0.04045 ? v / 12.92 : ((v + 0.055) / 1.055) ** 2.4);
    return 0.2126 * r + 0.7152 * g + 0.0722 * b;
  };
  const background = (element) => {
    const colour = getComputedStyle(element).backgroundColor;
    return channels(colour)[3] === 0 ? background(element.parentElement) : colour;
  };
  for (const element of document.body.querySelectorAll("*")) {
    if (!element.checkVisibility()) continue;
    const name = `${element.localName}.${element.classList}`;
    if ([...element.childNodes].some((node) => node.nodeType === Node.TEXT_NODE && node.data.trim())) {
      const style = getComputedStyle(element);
      const pair = [element instanceof SVGElement ? style.fill : style.color, background(element)].map(luminance);
      const contrast = (Math.max(...pair) + 0.05) / (Math.min(...pair) + 0.05);
      if (contrast < 4.5) faults.add(`${name} has a contrast of ${contrast.toFixed(2)}, below WCAG's AA`);
    }
    if (element.matches("input, select") && !element.labels.length) faults.add(`${name} has no label`);
    if (element.matches("a, button") && !element.textContent.trim()) faults.add(`${name} has no text`);
  }
  if (document.querySelectorAll("h1").length !== 1) faults.add("there is not exactly one h1");
  const { scrollWidth, clientWidth } = document.documentElement;
  if (scrollWidth > clientWidth) faults.add(`the page is ${scrollWidth} wide, in a window of ${clientWidth}`);
  return [...faults].join("; ");
})()
