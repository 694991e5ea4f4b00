import type { JsonSchemaType } from './subset.ts'

/** The root of a call's arguments has no name of its own, so that top-level keys read bare. */
export const ARGUMENTS_ROOT = ''

export const TYPE_NOUNS: Record<JsonSchemaType, string> = {
  object: 'an object',
  array: 'an array',
  string: 'a string',
  number: 'a number',
  integer: 'an integer',
  boolean: 'a boolean',
  null: 'null',
}

export function childPath(path: string, key: string | number): string {
  if (typeof key === 'number') return `${path}[${key}]`
  return path === ARGUMENTS_ROOT ? key : `${path}.${key}`
}

export function violationAt(path: string, complaint: string): string {
  return `"${path === ARGUMENTS_ROOT ? 'arguments' : path}" ${complaint}`
}

export function missingProperty(path: string, key: string): string {
  return `missing required property "${childPath(path, key)}"`
}

export function undeclaredProperty(path: string, key: string, keyword = 'additionalProperties'): string {
  return `"${childPath(path, key)}" is not a declared property (${keyword}: false)`
}
