import type { JsonObject, JsonValue } from '../../json/lossless.ts'
import { isPlainObject } from '../../json/plain.ts'
import { describeThrown, JsonSchemaError } from '../errors.ts'
import { isAnnotation, isNameList, keywordComplaint, nestingOf, ONLY_2020 } from './keywords.ts'
import { type LinearPattern, linearPattern } from './patterns.ts'

export type Dialect = 'draft-07' | '2020-12'

/** Put beside every `$ref`, where it counts visits. */
export const REF_METER = 'meterRef'

/** A schema that has been checked and rewritten for Ajv. */
export interface PreparedSchema {
  schema: JsonObject
  dialect: Dialect
  patterns: Map<string, LinearPattern>
  refCount: number
  /** Only compiling will show whether Ajv can enforce it. */
  needsTrial: boolean
}

/** Ajv nests one block per property, so compiling a schema with thousands overflows the stack. */
export const SAFE_NODE_COUNT = 300

function pointerTo(parent: string, key: string): string {
  return `${parent}/${key.replaceAll('~', '~0').replaceAll('/', '~1')}`
}

class Preparation {
  readonly violations: string[] = []
  readonly patterns = new Map<string, LinearPattern>()
  readonly refs: { target: string; path: string }[] = []
  /** The JSON pointer of every subschema. */
  readonly pointers = new Set<string>()
  /** The path of a keyword that only this dialect has. */
  readonly needs: Partial<Record<Dialect, string>> = {}
  hasNames = false

  schema(node: JsonValue, path: string, pointer: string): JsonValue {
    this.pointers.add(pointer)
    if (typeof node === 'boolean') return node
    if (!isPlainObject(node)) return this.report(path, 'must be a schema object or a boolean')
    const prepared: JsonObject = {}
    for (const [keyword, value] of Object.entries(node)) {
      if (!isAnnotation(keyword))
        prepared[keyword] = this.keyword(keyword, value, `${path}.${keyword}`, pointerTo(pointer, keyword))
    }
    if ('nullable' in node && !('type' in node)) this.report(`${path}.nullable`, 'requires type')
    if (node.nullable === false) delete prepared.nullable
    if ('$ref' in node) prepared[REF_METER] = true
    const { properties, patternProperties } = prepared
    if (isPlainObject(properties) && Object.hasOwn(properties, '__proto__')) {
      // Ajv skips a property of this name, but not a pattern that matches it.
      const source = '^(?:__proto__)$'
      this.pattern(source, path)
      prepared.patternProperties = {
        ...(patternProperties as JsonObject),
        [source]: Reflect.get(properties, '__proto__'),
      }
    }
    return prepared
  }

  private keyword(keyword: string, value: JsonValue, path: string, pointer: string): JsonValue {
    const nesting = nestingOf(keyword, value)
    if (ONLY_2020.includes(keyword)) this.needs['2020-12'] ??= path
    if (keyword === 'additionalItems' || (keyword === 'items' && nesting === 'list')) this.needs['draft-07'] ??= path
    if (nesting === 'schema') return this.schema(value, path, pointer)
    if (nesting === 'map') return this.map(keyword, value, path, pointer)
    if (nesting === 'list') {
      if (!Array.isArray(value) || value.length === 0) return this.report(path, 'must be a non-empty array of schemas')
      return value.map((item, index) => this.schema(item, `${path}[${index}]`, `${pointer}/${index}`))
    }
    const complaint = keywordComplaint(keyword, value)
    if (complaint) return this.report(path, complaint)
    if (keyword === 'pattern') this.pattern(value as string, path)
    if (keyword === '$ref') this.refs.push({ target: value as string, path })
    if (keyword === '$id' || keyword === '$anchor') this.hasNames = true
    return value
  }

  private map(keyword: string, members: JsonValue, path: string, pointer: string): JsonValue {
    if (!isPlainObject(members)) return this.report(path, 'must be an object of schemas')
    const entries = Object.entries(members).map(([key, member]) => {
      const memberPath = `${path}.${key}`
      if (key === '__proto__' && keyword !== 'properties') this.report(memberPath, 'cannot be enforced under that name')
      if (keyword === 'patternProperties') this.pattern(key, memberPath)
      if (keyword === 'dependencies' && isNameList(member)) return [key, member]
      return [key, this.schema(member, memberPath, pointerTo(pointer, key))]
    })
    return Object.fromEntries(entries)
  }

  private pattern(source: string, path: string): void {
    try {
      if (!this.patterns.has(source)) this.patterns.set(source, linearPattern(source))
    } catch (error) {
      this.report(path, `is not a supported pattern: ${describeThrown(error).message}`)
    }
  }

  /** Without `$schema`, the keywords in use decide. */
  dialect(declared: JsonValue | undefined): Dialect {
    let dialect: Dialect = this.needs['draft-07'] ? 'draft-07' : '2020-12'
    if (typeof declared === 'string') {
      const named = /^https?:\/\/json-schema\.org\/(?:draft\/)?(draft-07|2020-12)\/schema#?$/.exec(declared)?.[1]
      if (named) dialect = named as Dialect
      else this.report('schema.$schema', 'must name JSON Schema draft-07 or 2020-12')
    }
    const foreign = this.needs[dialect === 'draft-07' ? '2020-12' : 'draft-07']
    if (foreign) this.report(foreign, `is not valid in JSON Schema ${dialect}`)
    return dialect
  }

  report(path: string, complaint: string): false {
    this.violations.push(`${path} ${complaint}`)
    return false
  }
}

/** Checks a full JSON Schema without compiling it. Throws a `JsonSchemaError` for all that could not be enforced. */
export function prepareSchema(raw: JsonObject): PreparedSchema {
  const preparation = new Preparation()
  const { violations, patterns, pointers, refs } = preparation
  const schema = preparation.schema(raw, 'schema', '#') as JsonObject
  const dialect = preparation.dialect(raw.$schema)
  let needsTrial = preparation.hasNames || pointers.size > SAFE_NODE_COUNT
  for (const { target, path } of refs) {
    if (preparation.hasNames || target.includes('%')) needsTrial = true
    else if (!pointers.has(target)) preparation.report(path, `names "${target}" which is not a schema in this document`)
  }
  if (violations.length > 0) throw new JsonSchemaError(violations)
  return { schema, dialect, patterns, refCount: refs.length, needsTrial }
}
