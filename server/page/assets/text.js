// Elements, and figures as people read them. A string only ever becomes a text node.

const byId = id => document.getElementById(id);

// el makes an element from "tag.class.class", leaving out children that are false or missing.
function el(name, ...children) {
  const [tag, ...classes] = name.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes.filter(Boolean));
  element.append(...children.flat().filter(Boolean));
  return element;
}

function styled(element, style) {
  Object.assign(element.style, style);
  return element;
}

// patch changes only what differs, so that selections, scrolling and animations last.
function patch(parent, children) {
  children.forEach((child, i) => {
    const old = parent.childNodes[i];
    if (!old) parent.append(child);
    else if (old.cloneNode().isEqualNode(child.cloneNode())) patch(old, [...child.childNodes]);
    else old.replaceWith(child);
  });
  while (parent.childNodes.length > children.length) parent.lastChild.remove();
}

// fill hides a part of the page that has nothing to show.
function fill(id, ...children) {
  const content = [...el("div", ...children).childNodes];
  byId(id).hidden = content.length === 0;
  patch(byId(id), content);
}

function scaled(value, step, units) {
  let unit = 0;
  for (; value >= 999.5 && unit < units.length - 1; unit++) value /= step;
  return Number(value.toPrecision(3)) + units[unit];
}

const count = n => scaled(Math.round(n), 1000, ["", "k", "M", "B"]);
const bytes = n => scaled(Math.round(n), 1024, [" B", " KiB", " MiB", " GiB", " TiB"]);
const duration = seconds => scaled(seconds * 1e9, 1000, [" ns", " µs", " ms", " s"]);
const percent = share => Number((share * 100).toFixed(1)) + "%";
const plural = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;
const sum = (items, value) => items.reduce((total, item) => total + (value(item) ?? 0), 0);

function slotsText(ranges) {
  if (ranges.length > 2) return `${plural(sum(ranges, ([first, last]) => last - first + 1), "slot")} in ${ranges.length} ranges`;
  return ranges.map(([first, last]) => first === last ? first : `${first}–${last}`).join(", ");
}

