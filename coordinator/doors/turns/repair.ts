import { setOwn } from '../../../shared/json/plain.ts'
import { parseExactly } from './json-text.ts'
import { kindOf, type Schema, type SchemaOutline } from './schema-outline.ts'

/**
 * Mends the two slips of a model that have one meaning: a value sent as its JSON text where no string is allowed, and
 * `null` for an optional property that does not allow it. Copies only what it changes, and never changes valid
 * arguments. Looks `levels` deep, past which the pipeline refuses them anyway.
 */
export function repair(sent: unknown, place: Schema[], outline: SchemaOutline, levels: number): unknown {
  const value = typeof sent === 'string' ? unquote(sent, place, outline) : sent
  if (typeof value !== 'object' || value === null || levels === 0) return value
  return Array.isArray(value)
    ? repairItems(value, place, outline, levels - 1)
    : repairProperties(value as Record<string, unknown>, place, outline, levels - 1)
}

function unquote(text: string, place: Schema[], outline: SchemaOutline): unknown {
  if (outline.admits(place, 'string')) return text
  const parsed = parseExactly(text) ?? text
  return outline.admits(place, kindOf(parsed)) ? parsed : text
}

function repairItems(items: unknown[], place: Schema[], outline: SchemaOutline, levels: number): unknown[] {
  let copy: unknown[] | undefined
  items.forEach((item, index) => {
    const inner = mayNeedRepair(item) && outline.inside(place, index)
    const repaired = inner ? repair(item, inner, outline, levels) : item
    if (inner && repaired !== item) (copy ??= items.slice())[index] = repaired
  })
  return copy ?? items
}

function repairProperties(object: Record<string, unknown>, place: Schema[], outline: SchemaOutline, levels: number) {
  let copy: Record<string, unknown> | undefined
  for (const key of Object.keys(object)) {
    const value = object[key]
    const inner = mayNeedRepair(value) && outline.inside(place, key)
    if (!inner) continue
    if (value !== null) {
      const repaired = repair(value, inner, outline, levels)
      if (repaired !== value) setOwn((copy ??= { ...object }), key, repaired)
    } else if (!outline.admits(inner, 'null') && outline.admitsAnything(inner) && !outline.requires(place, key)) {
      delete (copy ??= { ...object })[key]
    }
  }
  return copy ?? object
}

function mayNeedRepair(value: unknown): boolean {
  return typeof value === 'string' || typeof value === 'object'
}
