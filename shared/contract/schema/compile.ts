import { isPlainArray, isPlainObject, setOwn } from '../../json/plain.ts'
import { JsonSchemaError } from '../errors.ts'
import { type Descent, descend } from './descend.ts'
import type { ParameterJsonSchema, ParameterSchemaSpec, ValueSchemaSpec } from './spec.ts'
import { ANNOTATIONS, assertSupportedJsonSchema, isSchemaType, type JsonSchemaNode, TYPE_KEYWORDS } from './subset.ts'
import { validateJsonSchemaValue } from './violations.ts'
import { ARGUMENTS_ROOT } from './wording.ts'

type Node = Record<string, unknown>

function refuse(violation: string): never {
  throw new JsonSchemaError([violation])
}

function pick(spec: Node, keys: string[]): Node {
  return Object.fromEntries(keys.filter((key) => Object.hasOwn(spec, key)).map((key) => [key, spec[key]]))
}

/** The keys a node of the DSL may have besides `type` and annotations. */
function keywordsOf(spec: Node, path: string): string[] {
  if (Object.hasOwn(spec, 'oneOf')) return ['oneOf']
  if (spec.type === 'json') return []
  if (isSchemaType(spec.type)) return TYPE_KEYWORDS[spec.type].filter((keyword) => keyword !== 'required')
  return refuse(`${path}.type must be string/number/integer/boolean/null/array/object/json, or use oneOf`)
}

class Compilation {
  private readonly ancestors = new Set<Node>();

  *value(spec: unknown, path: string, isMember = false): Descent<Node> {
    if (!isPlainObject(spec)) refuse(`${path} must be a value schema object`)
    if (isMember && Object.hasOwn(spec, 'required') && spec.required !== true) {
      refuse(`${path}.required must be true when present`)
    }
    this.enter(spec, path)
    const allowed = ['type', ...ANNOTATIONS, ...keywordsOf(spec, path), ...(isMember ? ['required'] : [])]
    const stray = Object.keys(spec).find((key) => !allowed.includes(key))
    if (stray !== undefined) refuse(`${path}.${stray} is not supported by the value schema DSL`)
    const annotations = pick(spec, ANNOTATIONS)
    let node = annotations
    if (Object.hasOwn(spec, 'oneOf')) node = { ...(yield this.union(spec, path)), ...annotations }
    else if (spec.type !== 'json') node = { type: spec.type, ...annotations, ...(yield this.constraints(spec, path)) }
    this.ancestors.delete(spec)
    return node
  }

  *members(specs: unknown, path: string): Descent<Node> {
    if (!isPlainObject(specs)) refuse(`${path} must be an object of value schemas`)
    this.enter(specs, path)
    const properties: Node = {}
    const required: string[] = []
    for (const [key, spec] of Object.entries(specs)) {
      setOwn<unknown>(properties, key, yield this.value(spec, `${path}.${key}`, true))
      if (Object.hasOwn(spec as Node, 'required')) required.push(key)
    }
    this.ancestors.delete(specs)
    return required.length > 0 ? { properties, required } : { properties }
  }

  private *union(spec: Node, path: string): Descent<Node> {
    if (Object.hasOwn(spec, 'type')) refuse(`${path} cannot declare both type and oneOf`)
    if (!isPlainArray(spec.oneOf)) refuse(`${path}.oneOf must be an array of at least two value schemas`)
    const oneOf: Node[] = []
    for (const branch of spec.oneOf) oneOf.push(yield this.value(branch, `${path}.oneOf[${oneOf.length}]`))
    return { oneOf }
  }

  private *constraints(spec: Node, path: string): Descent<Node> {
    if (spec.type === 'object') {
      const { additionalProperties } = spec
      if (typeof additionalProperties !== 'boolean') {
        refuse(`${path}.additionalProperties must be explicitly true or false`)
      }
      if (!Object.hasOwn(spec, 'properties')) return { additionalProperties }
      return { additionalProperties, ...(yield this.members(spec.properties, `${path}.properties`)) }
    }
    if (Object.hasOwn(spec, 'items')) return { items: yield this.value(spec.items, `${path}.items`) }
    if (!Object.hasOwn(spec, 'enum')) return pick(spec, ['const'])
    if (!isPlainArray(spec.enum)) refuse(`${path}.enum must be a non-empty array of scalar values`)
    return { enum: [...spec.enum], ...pick(spec, ['const']) }
  }

  private enter(spec: Node, path: string): void {
    if (this.ancestors.has(spec)) refuse(`${path} is circular`)
    this.ancestors.add(spec)
  }
}

/** Compiles a value schema of the DSL to the strict subset, or throws a `JsonSchemaError`. */
export function valueSchemaSpecToJsonSchema(spec: ValueSchemaSpec): JsonSchemaNode {
  const schema = descend(new Compilation().value(spec, 'schema'))
  assertSupportedJsonSchema(schema)
  return schema
}

/** Compiles a parameter map to an open object schema, or throws a `JsonSchemaError`. */
export function parameterSchemaSpecToJsonSchema(spec: ParameterSchemaSpec): ParameterJsonSchema {
  const schema: unknown = { type: 'object', ...descend(new Compilation().members(spec, 'parameters')) }
  assertSupportedJsonSchema(schema)
  return schema as ParameterJsonSchema
}

/** Every way in which arguments break a parameter map. Empty when they are valid. */
export function validateArgs(spec: ParameterSchemaSpec, args: unknown): string[] {
  return validateJsonSchemaValue(parameterSchemaSpecToJsonSchema(spec), args, ARGUMENTS_ROOT)
}
