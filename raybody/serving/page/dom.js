export const $ = (id) => document.getElementById(id);

export const fromTemplate = (id) => $(id).content.firstElementChild.cloneNode(true);

export const element = (tag, properties) => Object.assign(document.createElement(tag), properties);

/** A radio button for the person at a place in a list, who is shown with a number. */
export function choice(name, place, number, checked) {
  const label = fromTemplate("choice-template");
  Object.assign(label.firstChild, { name, id: `${name}-${place}`, value: place, checked, ariaLabel: `Person ${number}` });
  label.append(number);
  return label;
}

/** Points an image's `src` or a link's `href` at a file, and frees the one that it held. */
export function pointAt(target, attribute, file) {
  URL.revokeObjectURL(target[attribute]);
  if (file) target[attribute] = URL.createObjectURL(file);
  else target.removeAttribute(attribute);
}
