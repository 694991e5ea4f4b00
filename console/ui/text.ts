/** Controls and invisible marks that could hide or reorder what an operator reads. Tabs and line feeds are not. */
const UNSEEN =
  /[\0-\x08\x0b-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ufeff\u{e0000}-\u{e007f}]/gu

function escape(character: string): string {
  return character
    .split('')
    .map((unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`)
    .join('')
}

/** Whatever a tool or caller supplied, as text in which every character shows. Nothing checks a card's field types. */
export function visible(value: unknown): string {
  const text = typeof value === 'string' ? value : (JSON.stringify(value) ?? '')
  return text.replaceAll('\r\n', '\n').replace(UNSEEN, escape)
}

export function prettyJson(value: unknown): string {
  return JSON.stringify(value, null, 2) ?? ''
}

/** The address to link to, unless following it would do anything but open a web page. */
export function webAddress(value: unknown): string | undefined {
  if (typeof value !== 'string' || !URL.canParse(value)) return undefined
  const { protocol, href } = new URL(value)
  return protocol === 'https:' || protocol === 'http:' ? href : undefined
}
