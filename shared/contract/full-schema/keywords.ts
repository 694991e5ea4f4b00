import type { JsonValue } from '../../json/lossless.ts'
import { isPlainObject } from '../../json/plain.ts'
import { isSchemaType } from '../schema/subset.ts'
import { knownFormats } from './formats.ts'

/** What a keyword holds, for those that hold schemas. */
export type Nesting = 'schema' | 'list' | 'map'

const NESTING: Record<Nesting, string[]> = {
  schema: [
    'additionalItems',
    'additionalProperties',
    'contains',
    'else',
    'if',
    'items',
    'not',
    'propertyNames',
    'then',
    'unevaluatedItems',
    'unevaluatedProperties',
  ],
  list: ['allOf', 'anyOf', 'oneOf', 'prefixItems'],
  map: ['$defs', 'definitions', 'dependencies', 'dependentSchemas', 'patternProperties', 'properties'],
}

export function nestingOf(keyword: string, value: unknown): Nesting | undefined {
  if (keyword === 'items' && Array.isArray(value)) return 'list'
  return (['schema', 'list', 'map'] as const).find((nesting) => NESTING[nesting].includes(keyword))
}

const ANNOTATIONS = [
  '$comment',
  'contentEncoding',
  'contentMediaType',
  'contentSchema',
  'default',
  'deprecated',
  'description',
  'example',
  'examples',
  'readOnly',
  'title',
  'writeOnly',
]

export function isAnnotation(keyword: string): boolean {
  return keyword.startsWith('x-') || ANNOTATIONS.includes(keyword)
}

export const ONLY_2020 = [
  'dependentRequired',
  'dependentSchemas',
  'maxContains',
  'minContains',
  'prefixItems',
  'unevaluatedItems',
  'unevaluatedProperties',
]

/** Keywords whose schemas apply to the same value as their parent, rather than to a part of it. */
export const IN_PLACE = ['allOf', 'anyOf', 'dependencies', 'dependentSchemas', 'else', 'if', 'not', 'oneOf', 'then']

/** Ajv would not miss a dependency with an empty name. */
export function isDependencyList(value: unknown): boolean {
  return isNameList(value) && !value.includes('')
}

function isNameList(value: unknown): value is string[] {
  return Array.isArray(value) && value.every((name) => typeof name === 'string')
}

interface Shape {
  keywords: string[]
  expected: string
  fits(value: JsonValue): boolean
}

/** Stands in for the meta-schemas, which take longer to compile than a whole command may run. */
const SHAPES: Shape[] = [
  {
    keywords: ['$anchor', '$id', '$ref', '$schema', 'pattern'],
    expected: 'a string',
    fits: (value) => typeof value === 'string',
  },
  {
    keywords: ['exclusiveMaximum', 'exclusiveMinimum', 'maximum', 'minimum'],
    expected: 'a number',
    fits: (value) => typeof value === 'number',
  },
  { keywords: ['multipleOf'], expected: 'a positive number', fits: (value) => typeof value === 'number' && value > 0 },
  {
    keywords: ['Contains', 'Items', 'Length', 'Properties'].flatMap((counted) => [`min${counted}`, `max${counted}`]),
    expected: 'a non-negative integer',
    fits: (value) => Number.isInteger(value) && (value as number) >= 0,
  },
  { keywords: ['nullable', 'uniqueItems'], expected: 'a boolean', fits: (value) => typeof value === 'boolean' },
  { keywords: ['required'], expected: 'an array of strings', fits: isNameList },
  {
    keywords: ['dependentRequired'],
    expected: 'an object of arrays of non-empty names, with no key __proto__',
    fits: (value) =>
      isPlainObject(value) && Object.values(value).every(isDependencyList) && !Object.hasOwn(value, '__proto__'),
  },
  { keywords: ['enum'], expected: 'a non-empty array', fits: (value) => Array.isArray(value) && value.length > 0 },
  { keywords: ['const'], expected: 'a JSON value', fits: () => true },
  {
    keywords: ['type'],
    expected: 'one of object/array/string/number/integer/boolean/null, or a non-empty array of them',
    fits: (value) => (Array.isArray(value) ? value.length > 0 && value.every(isSchemaType) : isSchemaType(value)),
  },
]

/** What is wrong with a keyword that holds no schemas, if anything. */
export function keywordComplaint(keyword: string, value: JsonValue): string | undefined {
  if (keyword === 'format') {
    if (typeof value === 'string' && Object.hasOwn(knownFormats(), value)) return undefined
    return `must be one of ${Object.keys(knownFormats()).join('/')} (write x-format for a mere annotation)`
  }
  const shape = SHAPES.find(({ keywords }) => keywords.includes(keyword))
  if (!shape) return `is not a keyword that can be enforced (write x-${keyword} for a mere annotation)`
  return shape.fits(value) ? undefined : `must be ${shape.expected}`
}
