import { Element, isTag } from 'domhandler';
import { DomUtils, parseDocument, type Options } from 'htmlparser2';

export type { Element };

/** Parses XML or HTML into a nameless element that holds all of it. */
export function parseMarkup(markup: string, options: Options): Element {
  return new Element('', {}, parseDocument(markup, options).children);
}

/** A name without its namespace's prefix, which each program that writes a file may choose for itself. */
export function localName({ name }: { name: string }): string {
  return name.slice(name.indexOf(':') + 1);
}

export function attribute(element: Element | undefined, name: string): string | undefined {
  return element?.attributes.find((candidate) => localName(candidate) === name)?.value;
}

export function childrenNamed(parent: Element | undefined, ...names: string[]): Element[] {
  return parent?.children.filter(isTag).filter((child) => names.includes(localName(child))) ?? [];
}

/** In document order. */
export function descendantsNamed(parent: Element | undefined, ...names: string[]): Element[] {
  return DomUtils.findAll((element) => names.includes(localName(element)), parent?.children ?? []);
}

export function firstNamed(parent: Element | undefined, name: string): Element | undefined {
  return DomUtils.findOne((element) => localName(element) === name, parent?.children ?? []) ?? undefined;
}

export function textIn(element: Element | undefined): string {
  return element ? DomUtils.textContent(element) : '';
}
