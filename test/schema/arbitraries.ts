import fc from 'fast-check'
import { LOSSY } from '../json/bad-values.ts'

const key = fc.constantFrom('a', 'b', 'c', '', '0', 'x-y', 'a|b', 'description', 'constructor', 'toString', '__proto__')
const mapOf = (member) => fc.array(fc.tuple(key, member), { maxLength: 3 }).map(Object.fromEntries)
const some = (fields, requiredKeys = []) => fc.record(fields, { requiredKeys, noNullPrototype: true })

const SCALARS = {
  string: ['', 'a', 'b|c'],
  number: [0, 1, 1.5],
  integer: [0, 1, 1e21],
  boolean: [true, false],
  null: [null],
}
const scalar = fc.constantFrom(...Object.values(SCALARS).flat())
const annotations = {
  description: fc.constantFrom('', ' two\nlines ', 'ends */ early', 'a & b'),
  title: fc.constant('t'),
  default: scalar,
}

/** Valid schemas in the DSL. */
export const { spec, parameterSpec } = fc.letrec((tie) => ({
  spec: fc.oneof(
    { maxDepth: 3 },
    fc.oneof(
      some({ type: fc.constant('json'), ...annotations }, ['type']),
      ...Object.entries(SCALARS).map(([type, values]) =>
        some(
          {
            type: fc.constant(type),
            enum: fc.constant(values.slice(0, 2)),
            const: fc.constant(values[0]),
            ...annotations,
          },
          ['type'],
        ),
      ),
    ),
    some({ ...annotations, type: fc.constant('array'), items: tie('spec') }, ['type']),
    some(
      {
        type: fc.constant('object'),
        properties: tie('parameterSpec'),
        additionalProperties: fc.boolean(),
        ...annotations,
      },
      ['type', 'additionalProperties'],
    ),
    some({ oneOf: fc.array(tie('spec'), { minLength: 2, maxLength: 3 }), ...annotations }, ['oneOf']),
  ),
  parameterSpec: mapOf(
    fc.tuple(tie('spec'), fc.boolean()).map(([node, required]) => (required ? { ...node, required } : node)),
  ),
}))

const unreadable = Object.defineProperty({}, 'a', {
  enumerable: true,
  get() {
    throw new Error('unreadable')
  },
})
export const junk = fc.constantFrom(...LOSSY.map(([, value]) => value), unreadable)

/** Values that follow a schema, but now and then hold `stray` instead. */
export function valuesNear(schema, stray = scalar) {
  const near = (child) => valuesNear(child, stray)
  let fitting = fc.oneof(scalar, fc.array(stray, { maxLength: 2 }), mapOf(stray))
  if (schema.oneOf) fitting = fc.oneof(...schema.oneOf.map(near))
  else if (schema.type === 'array') fitting = fc.array(near(schema.items ?? {}), { maxLength: 3 })
  else if (schema.type === 'object') {
    const members = Object.entries(schema.properties ?? {}).map(([name, child]) =>
      fc.option(fc.tuple(fc.constant(name), near(child))),
    )
    const extra = fc.option(fc.tuple(key, stray), { freq: 2 })
    fitting = fc.tuple(...members, extra).map((entries) => Object.fromEntries(entries.filter(Boolean)))
  } else if (schema.type) fitting = fc.constantFrom(...SCALARS[schema.type])
  return fc.oneof({ arbitrary: fitting, weight: 6 }, stray)
}

const wrong = fc.oneof(scalar, fc.constantFrom(undefined, [], {}, [1], ['a'], -0, new Date(0)))
const mostly = (arbitrary) => fc.oneof({ arbitrary, weight: 5 }, wrong)

/** Schemas with any keywords in any combination, most of them faulty as raw schemas and as DSL. */
export const { looseSchema } = fc.letrec((tie) => {
  const keywords = {
    oneOf: fc.array(tie('looseSchema'), { maxLength: 3 }),
    properties: mapOf(tie('looseSchema')),
    items: tie('looseSchema'),
    required: fc.oneof(fc.array(key, { maxLength: 2 }), fc.constant(true)),
    additionalProperties: fc.boolean(),
    enum: fc.array(scalar, { maxLength: 2 }),
    const: scalar,
    minimum: scalar,
    examples: scalar,
    ...annotations,
  }
  const entry = fc.oneof(...Object.entries(keywords).map(([name, value]) => fc.tuple(fc.constant(name), mostly(value))))
  const type = fc.option(mostly(fc.constantFrom('object', 'object', 'array', 'json', ...Object.keys(SCALARS))))
  const node = fc
    .tuple(type, fc.array(entry, { maxLength: 3 }))
    .map(([name, entries]) => Object.fromEntries(name === null ? entries : [['type', name], ...entries]))
  return { looseSchema: fc.oneof({ maxDepth: 3 }, fc.oneof(spec, wrong), { arbitrary: node, weight: 4 }) }
})
