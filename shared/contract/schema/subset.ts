import { isJsonValue, type JsonValue } from '../../json/lossless.ts'
import { isJsonNumber, isPlainArray, isPlainObject } from '../../json/plain.ts'
import { JsonSchemaError } from '../errors.ts'
import { type Descent, descend } from './descend.ts'

export type JsonSchemaScalar = string | number | boolean | null
export type JsonSchemaType = 'object' | 'array' | 'string' | 'number' | 'integer' | 'boolean' | 'null'
export type ScalarType = Exclude<JsonSchemaType, 'object' | 'array'>

/** Never enforced. In particular, `default` is not applied. */
export interface ValueSchemaAnnotations {
  description?: string
  title?: string
  default?: JsonValue
  examples?: JsonValue
}

/** The strict subset of JSON Schema. A node with neither `type` nor `oneOf` takes any JSON. */
export interface JsonSchemaNode extends ValueSchemaAnnotations {
  type?: JsonSchemaType
  oneOf?: JsonSchemaNode[]
  properties?: Record<string, JsonSchemaNode>
  required?: string[]
  additionalProperties?: boolean
  items?: JsonSchemaNode
  enum?: JsonSchemaScalar[]
  const?: JsonSchemaScalar
}

export type ObjectJsonSchema = JsonSchemaNode & { type: 'object' }

export const ANNOTATIONS = ['description', 'title', 'default', 'examples']

/** The keywords that each type takes. */
export const TYPE_KEYWORDS: Record<JsonSchemaType, string[]> = {
  object: ['properties', 'required', 'additionalProperties'],
  array: ['items'],
  string: ['enum', 'const'],
  number: ['enum', 'const'],
  integer: ['enum', 'const'],
  boolean: ['enum', 'const'],
  null: ['enum', 'const'],
}

const TYPED_KEYWORDS = [...new Set(Object.values(TYPE_KEYWORDS).flat())]
const CONSTRAINTS = ['type', 'oneOf', ...TYPED_KEYWORDS]

export function isSchemaType(type: unknown): type is JsonSchemaType {
  return typeof type === 'string' && Object.hasOwn(TYPE_KEYWORDS, type)
}

export function hasScalarType(value: unknown, type: ScalarType): boolean {
  if (type === 'number') return isJsonNumber(value)
  if (type === 'integer') return isJsonNumber(value) && Number.isInteger(value)
  return type === 'null' ? value === null : typeof value === type
}

/** Whether a member is lossless JSON, taking a getter that throws as a no. */
export function holdsJson(owner: object, key: string | number): boolean {
  try {
    return isJsonValue(Reflect.get(owner, key))
  } catch {
    return false
  }
}

type Node = Record<string, unknown>

class SubsetCheck {
  readonly violations: string[] = []
  private readonly ancestors = new Set<Node>();

  *node(node: unknown, path: string): Descent<void> {
    if (!isPlainObject(node)) return this.report(`${path} must be a schema object`)
    if (this.ancestors.has(node)) return this.report(`${path} is circular`)
    this.ancestors.add(node)
    this.vocabulary(node, path)
    const typed = Object.hasOwn(node, 'type')
    const union = Object.hasOwn(node, 'oneOf')
    if (typed && union) this.report(`${path} cannot declare both type and oneOf`)
    else if (typed) yield this.typed(node, path)
    else if (union) yield this.union(node, path)
    else this.misplaced(node, path, [], 'requires type or oneOf')
    this.ancestors.delete(node)
  }

  private vocabulary(node: Node, path: string): void {
    for (const key of Object.keys(node)) {
      if (ANNOTATIONS.includes(key)) {
        if (!holdsJson(node, key)) this.report(`${path}.${key} annotation must be lossless JSON data`)
      } else if (!CONSTRAINTS.includes(key)) {
        this.report(`${path}.${key} is not a supported keyword (subset: ${CONSTRAINTS.join('/')} + annotations)`)
      }
    }
    for (const key of ['description', 'title']) {
      if (Object.hasOwn(node, key) && typeof node[key] !== 'string') this.report(`${path}.${key} must be a string`)
    }
  }

  private misplaced(node: Node, path: string, allowed: string[], complaint: string): void {
    for (const key of TYPED_KEYWORDS) {
      if (Object.hasOwn(node, key) && !allowed.includes(key)) this.report(`${path}.${key} ${complaint}`)
    }
  }

  private *union(node: Node, path: string): Descent<void> {
    const branches = node.oneOf
    if (isPlainArray(branches) && branches.length >= 2) {
      for (const [index, branch] of branches.entries()) yield this.node(branch, `${path}.oneOf[${index}]`)
    } else this.report(`${path}.oneOf must be an array of at least two schemas`)
    this.misplaced(node, path, [], 'is not supported beside oneOf')
  }

  private *typed(node: Node, path: string): Descent<void> {
    const { type } = node
    if (Array.isArray(type)) {
      return this.report(`${path}.type must be a single type string (type arrays are not supported)`)
    }
    if (!isSchemaType(type)) return this.report(`${path}.type must be one of ${Object.keys(TYPE_KEYWORDS).join('/')}`)
    this.misplaced(node, path, TYPE_KEYWORDS[type], `is not supported on type "${type}"`)
    if (type === 'object') yield this.object(node, path)
    else if (type !== 'array') this.scalar(node, path, type)
    else if (Object.hasOwn(node, 'items')) yield this.node(node.items, `${path}.items`)
  }

  private *object(node: Node, path: string): Descent<void> {
    const { properties, required } = node
    const declared = isPlainObject(properties) ? properties : {}
    if (Object.hasOwn(node, 'properties') && declared !== properties) {
      this.report(`${path}.properties must be an object of schemas`)
    }
    for (const [key, child] of Object.entries(declared)) yield this.node(child, `${path}.properties.${key}`)
    if (isPlainArray(required) && required.every((key) => typeof key === 'string')) {
      for (const key of required) {
        if (!Object.hasOwn(declared, key)) this.report(`${path}.required names "${key}" which is not in properties`)
      }
    } else if (Object.hasOwn(node, 'required')) this.report(`${path}.required must be an array of strings`)
    if (Object.hasOwn(node, 'additionalProperties') && typeof node.additionalProperties !== 'boolean') {
      this.report(`${path}.additionalProperties must be a boolean`)
    }
  }

  private scalar(node: Node, path: string, type: ScalarType): void {
    const choices = node.enum
    const usable = isPlainArray(choices) && choices.length > 0 && choices.every((item) => hasScalarType(item, type))
    if (Object.hasOwn(node, 'enum') && !usable) this.report(`${path}.enum must be a non-empty array of ${type} values`)
    if (!Object.hasOwn(node, 'const')) return
    if (!hasScalarType(node.const, type)) this.report(`${path}.const must be a ${type} value`)
    else if (usable && !choices.includes(node.const)) {
      this.report(`${path}.const must be one of ${path}.enum when both are declared`)
    }
  }

  private report(violation: string): void {
    this.violations.push(violation)
  }
}

function subsetViolations(schema: unknown): string[] {
  const check = new SubsetCheck()
  descend(check.node(schema, 'schema'))
  return check.violations
}

export function isSupportedJsonSchema(schema: unknown): schema is JsonSchemaNode {
  return subsetViolations(schema).length === 0
}

/** Throws a `JsonSchemaError` listing everything that puts a schema outside the strict subset. */
export function assertSupportedJsonSchema(schema: unknown): asserts schema is JsonSchemaNode {
  const violations = subsetViolations(schema)
  if (violations.length > 0) throw new JsonSchemaError(violations)
}

/** As `assertSupportedJsonSchema`, and the root must be an object. */
export function assertObjectJsonSchema(schema: unknown): asserts schema is ObjectJsonSchema {
  assertSupportedJsonSchema(schema)
  if (schema.type !== 'object') {
    throw new JsonSchemaError(['schema.type must be "object" (structured output is object-rooted)'])
  }
}
