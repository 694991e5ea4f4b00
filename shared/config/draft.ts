import { CONFIG_SCHEMA, childSchema, type Schema, typesOf } from './schema.ts'
import { type ConfigSource, type KeyPath, keyError } from './source.ts'

/** A string that holds `${`, and its place in the draft. */
export interface Template {
  text: string
  path: KeyPath
  schema: Schema | undefined
  /** The map or list that holds it. */
  holder: Record<string | number, unknown>
}

/** A private copy of the source's data, in which variables are then filled in. */
export interface Draft {
  data: unknown
  templates: Template[]
}

export function isPlainObject(value: unknown): value is Record<string, unknown> {
  if (typeof value !== 'object' || value === null) return false
  const prototype = Object.getPrototypeOf(value)
  return prototype === Object.prototype || prototype === null
}

export function createDraft(source: ConfigSource): Draft {
  const templates: Template[] = []
  const ancestors = new Set<unknown>()

  function copy(value: unknown, schema: Schema | undefined, path: KeyPath): unknown {
    if (value === null) return emptyValue(schema)
    if (typeof value === 'number' || typeof value === 'boolean') {
      return schema?.type === 'string' ? (source.spelling(path) ?? value) : value
    }
    if (!Array.isArray(value) && !isPlainObject(value)) return value
    if (ancestors.has(value)) throw keyError(source, path, 'contains itself.')

    ancestors.add(value)
    const entries = Array.isArray(value) ? [...value.entries()] : presentEntries(value, schema)
    const copies = entries.map(([key, child]) => [key, copy(child, childSchema(schema, key), [...path, key])] as const)
    ancestors.delete(value)

    const holder = Array.isArray(value) ? copies.map(([, child]) => child) : Object.fromEntries(copies)
    for (const [key, text] of copies) {
      if (typeof text !== 'string' || !text.includes('${')) continue
      templates.push({
        text,
        path: [...path, key],
        schema: childSchema(schema, key),
        holder: holder as Template['holder'],
      })
    }
    return holder
  }

  return { data: copy(source.data, CONFIG_SCHEMA, []), templates }
}

/** A section whose lines are all commented out counts as absent. */
function presentEntries(map: Record<string, unknown>, schema: Schema | undefined): [string, unknown][] {
  return Object.entries(map).filter(([key, value]) => {
    const child = schema?.properties && childSchema(schema, key)
    const isSection = child?.type === 'object' || child?.required !== undefined || (child && !child.type)
    return value !== undefined && !(value === null && isSection)
  })
}

/** A bare `allow:` allows nothing and a bare `scope:` is refused: a missing value never lifts a restriction. */
function emptyValue(schema: Schema | undefined): unknown {
  const types = typesOf(schema)
  if (types.length !== 1) return null
  if (types[0] === 'array') return []
  return types[0] === 'object' ? {} : null
}
