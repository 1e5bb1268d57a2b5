// Changes a page in place until it equals a fresh copy. A node that is in both stays the same
// node, and so keeps its focus, selection, scroll position and whatever was typed or chosen in it.

export function morph(node, fresh) {
  if (node.isEqualNode(fresh)) return;
  if (!isElement(node)) return reword(node, fresh.data);
  for (const { name } of [...node.attributes]) {
    if (!fresh.hasAttribute(name)) node.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (node.getAttribute(name) !== value) node.setAttribute(name, value);
  }
  const children = pairChildren(node, fresh);
  placeElements(node, children.filter(isElement));
  placeTexts(node, children);
}

// Replaces only the words that differ, so that a selection of the others stays.
export function reword(textNode, text) {
  const oldWords = textNode.data.split(/(\s+)/);
  let offset = 0;
  text.split(/(\s+)/).forEach((word, index) => {
    if (word !== oldWords[index]) textNode.replaceData(offset, oldWords[index]?.length ?? 0, word);
    offset += word.length;
  });
  textNode.deleteData(offset, textNode.length);
}

function isElement(node) {
  return node.nodeType === Node.ELEMENT_NODE;
}

// A link is known by its target, so the one that has focus never comes to mean another job.
function identity(node) {
  if (!isElement(node)) return node.nodeName;
  const [key] = ["data-key", "id", "href", "name", "value"].flatMap((name) => node.getAttribute(name) ?? []);
  return `${node.nodeName} ${key ?? node.classList[0]}`;
}

// Returns the children that the parent should have, its own where it has them, and drops the rest.
function pairChildren(parent, fresh) {
  const unpaired = new Map([...parent.childNodes].map((child) => [identity(child), []]));
  for (const child of parent.childNodes) unpaired.get(identity(child)).push(child);
  const children = [...fresh.childNodes].map((freshChild) => {
    const child = unpaired.get(identity(freshChild))?.shift();
    if (child) morph(child, freshChild);
    return child ?? freshChild;
  });
  const leaving = [...unpaired.values()].flat();
  const focused = leaving.find(isRowWithKeyboardFocus);
  for (const child of leaving) if (child !== focused) child.remove();
  if (focused) keepUnlisted(focused, children);
  return children;
}

function isRowWithKeyboardFocus(node) {
  return isElement(node) && node.matches("[data-key]:has(:focus-visible)");
}

// Removing it would take the focus, so it stays, and says that it has left, until the focus has.
function keepUnlisted(row, children) {
  row.classList.add("unlisted");
  children.splice(children.indexOf(row.previousElementSibling) + 1, 0, row);
}

// Moving an element would take its focus or selection, so the others move around such a one.
function placeElements(parent, elements) {
  const isInUse = (element) => element.contains(document.activeElement) || element.contains(getSelection().anchorNode);
  let next = parent.firstElementChild;
  for (const element of elements) {
    const isAhead = next && next.compareDocumentPosition(element) === Node.DOCUMENT_POSITION_FOLLOWING;
    if (element === next || (isAhead && isInUse(element))) next = element.nextElementSibling;
    else parent.insertBefore(element, next);
  }
}

function placeTexts(parent, children) {
  children.forEach((child, index) => {
    const place = index ? children[index - 1].nextSibling : parent.firstChild;
    if (!isElement(child) && child !== place) parent.insertBefore(child, place);
  });
}
