import { transcode } from 'node:buffer'
import { LONG_TEXT } from '../json/payload.ts'

// V8 decodes UTF-8 that is not all ASCII a byte at a time, several times slower than `transcode` does. JSON values hold
// no bytes, so a long string can travel as MessagePack's `bin` and be decoded here instead.

function mapLeaves(value: unknown, map: (leaf: unknown) => unknown): unknown {
  if (Array.isArray(value)) return value.map((item) => mapLeaves(item, map))
  if (typeof value !== 'object' || value === null || Object.getPrototypeOf(value) !== Object.prototype)
    return map(value)
  return Object.fromEntries(Object.entries(value).map(([key, member]) => [key, mapLeaves(member, map)]))
}

/** Takes well-formed strings. */
export function withLongTextAsBytes(items: unknown[]): unknown {
  return mapLeaves(items, (leaf) => (typeof leaf === 'string' && leaf.length >= LONG_TEXT ? Buffer.from(leaf) : leaf))
}

/** Throws for bytes that are not UTF-8. */
export function withBytesAsText(items: unknown): unknown {
  return mapLeaves(items, (leaf) =>
    leaf instanceof Uint8Array ? transcode(leaf, 'utf8', 'utf16le').toString('utf16le') : leaf,
  )
}
