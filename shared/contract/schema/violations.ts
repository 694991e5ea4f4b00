import { hasPlainPrototype, isPlainArray, isPlainObject } from '../../json/plain.ts'
import { type Descent, descend } from './descend.ts'
import { hasScalarType, holdsJson, type JsonSchemaNode, type JsonSchemaScalar, type ScalarType } from './subset.ts'
import { childPath, missingProperty, TYPE_NOUNS, undeclaredProperty, violationAt } from './wording.ts'

const MAX_VIOLATIONS = 100
const NOT_JSON = 'must be a lossless JSON value'

function scalarComplaint(node: JsonSchemaNode, type: ScalarType, value: unknown): string | undefined {
  if (!hasScalarType(value, type)) {
    return type === 'number' && typeof value === 'number'
      ? 'must be a finite JSON number'
      : `must be ${TYPE_NOUNS[type]}`
  }
  if (node.enum?.includes(value as JsonSchemaScalar) === false) return `must be one of ${JSON.stringify(node.enum)}`
  return node.const === undefined || node.const === value ? undefined : `must be ${JSON.stringify(node.const)}`
}

function scalarTypeOf({ type }: JsonSchemaNode): ScalarType | undefined {
  return type === 'object' || type === 'array' ? undefined : type
}

class ValueCheck {
  readonly violations: string[] = []
  /** The walk stops once it has this many violations. */
  private limit: number
  private readonly knownLossless: boolean

  constructor(limit: number, knownLossless: boolean) {
    this.limit = limit
    this.knownLossless = knownLossless
  }

  *value(node: JsonSchemaNode, value: unknown, path: string): Descent<void> {
    const start = this.violations.length
    const scalarType = scalarTypeOf(node)
    try {
      if (scalarType) this.report(path, scalarComplaint(node, scalarType, value))
      else if (node.type === 'object') yield* this.object(node, value, path)
      else if (node.type === 'array') yield* this.array(node, value, path)
      else if (node.oneOf) yield* this.union(node.oneOf, value, path)
      else if (!this.knownLossless && !holdsJson([value], 0)) this.report(path, NOT_JSON)
    } catch {
      // A getter threw, so nothing else found in this container can be trusted.
      this.violations.length = start
      this.report(path, NOT_JSON)
    }
  }

  private *union(branches: JsonSchemaNode[], value: unknown, path: string): Descent<void> {
    const { limit, violations } = this
    const start = violations.length
    let matched = 0
    this.limit = start + 1
    for (const branch of branches) {
      yield this.value(branch, value, path)
      if (violations.length === start) matched++
      else violations.length = start
    }
    this.limit = limit
    if (matched !== 1) this.report(path, `must match exactly one oneOf branch (matched ${matched})`)
  }

  private *object(node: JsonSchemaNode, value: unknown, path: string): Descent<void> {
    if (typeof value !== 'object' || value === null || Array.isArray(value) || !hasPlainPrototype(value)) {
      return this.report(path, 'must be an object')
    }
    const { properties = {}, required = [] } = node
    const start = this.violations.length
    const own = (key: string): unknown => (Object.hasOwn(value, key) ? Reflect.get(value, key) : undefined)
    for (const key of required) if (own(key) === undefined) this.violations.push(missingProperty(path, key))
    for (const [key, child] of Object.entries(properties)) {
      if (this.full) return
      const member = own(key)
      if (member !== undefined && !this.passes(child, member)) yield this.value(child, member, childPath(path, key))
    }
    if (node.additionalProperties === false) {
      for (const key of Object.keys(value)) {
        if (this.full) return
        if (!Object.hasOwn(properties, key)) this.violations.push(undeclaredProperty(path, key))
      }
    }
    if (this.knownLossless || this.violations.length > start) return
    // Declared members were found lossless above; walking them again would be quadratic in depth.
    const isLossless = (key: string) =>
      Object.hasOwn(properties, key) ? own(key) !== undefined : holdsJson(value, key)
    if (!isPlainObject(value) || !Object.keys(value).every(isLossless)) {
      this.report(path, 'must be a lossless JSON object')
    }
  }

  private *array({ items }: JsonSchemaNode, value: unknown, path: string): Descent<void> {
    if (!Array.isArray(value)) return this.report(path, 'must be an array')
    const start = this.violations.length
    if (items) {
      for (const index of value.keys()) {
        if (this.full) return
        const item: unknown = value[index]
        if (item === undefined && !(index in value)) continue
        if (!this.passes(items, item)) yield this.value(items, item, childPath(path, index))
      }
    }
    if (this.knownLossless || this.violations.length > start) return
    if (!(items ? isPlainArray(value) : holdsJson([value], 0))) this.report(path, 'must be a dense lossless JSON array')
  }

  /** Settles a good scalar without the cost of a path and a generator. */
  private passes(node: JsonSchemaNode, value: unknown): boolean {
    const type = scalarTypeOf(node)
    return type !== undefined && scalarComplaint(node, type, value) === undefined
  }

  private get full(): boolean {
    return this.violations.length >= this.limit
  }

  private report(path: string, complaint: string | undefined): void {
    if (complaint !== undefined) this.violations.push(violationAt(path, complaint))
  }
}

/** Every way in which a value, however malformed, breaks a schema of the strict subset. Empty when it is valid. */
export function validateJsonSchemaValue(schema: JsonSchemaNode, value: unknown, path = 'value'): string[] {
  const check = new ValueCheck(Infinity, false)
  descend(check.value(schema, value, path))
  return check.violations
}

/** The same for a value known to be lossless JSON, stopping early so that a huge bad value gets a short answer. */
export function firstViolations(schema: JsonSchemaNode, value: unknown, path: string): string[] | undefined {
  const check = new ValueCheck(MAX_VIOLATIONS + 1, true)
  descend(check.value(schema, value, path))
  const { violations } = check
  if (violations.length <= MAX_VIOLATIONS) return violations.length > 0 ? violations : undefined
  return [...violations.slice(0, MAX_VIOLATIONS), `and more (only the first ${MAX_VIOLATIONS} violations are listed)`]
}
