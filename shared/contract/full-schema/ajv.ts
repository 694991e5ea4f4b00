import type { Ajv, CodeKeywordDefinition, ErrorObject, FuncKeywordDefinition, Options } from 'ajv'
import type { JsonValue } from '../../json/lossless.ts'
import { describeThrown, JsonSchemaError } from '../errors.ts'
import type { JsonSchemaNode } from '../schema/subset.ts'
import { ARGUMENTS_ROOT, violationAt } from '../schema/wording.ts'
import { Allowance } from './allowance.ts'
import { knownFormats } from './formats.ts'
import { identityOf } from './identity.ts'
import { library } from './libraries.ts'
import { wordError } from './messages.ts'
import { type PreparedSchema, REF_METER } from './prepare.ts'

/** Schemas are checked before they get here. Each has an Ajv of its own, since an Ajv never frees what it compiled. */
const OPTIONS: Options = {
  meta: false,
  validateSchema: false,
  strict: false,
  logger: false,
  ownProperties: true,
  messages: false,
}

/** What the keywords below remember during one validation. */
class Run extends Allowance {
  private identities: Map<object, string> | undefined
  private visits: Map<object, number> | undefined

  identity(value: JsonValue): string {
    return identityOf(value, (this.identities ??= new Map()), this)
  }

  /** The branches of a recursive schema may go over the same values again, which can take exponential time. */
  visit(value: JsonValue, freeVisits: number): true {
    if (typeof value !== 'object' || value === null) return true
    this.visits ??= new Map()
    const visits = (this.visits.get(value) ?? 0) + 1
    this.visits.set(value, visits)
    // What lies below the value is checked again too, however much that is.
    if (visits > freeVisits) this.spend(Number.POSITIVE_INFINITY)
    return true
  }
}

type Check = (this: Run, value: JsonValue) => boolean

function among(choices: JsonValue[]): Check {
  const scalars = new Set(choices)
  const containers = new Set(
    choices.filter((choice) => choice instanceof Object).map((choice) => identityOf(choice, new Map())),
  )
  return function (value) {
    if (typeof value !== 'object' || value === null) return scalars.has(value)
    return containers.size > 0 && containers.has(this.identity(value))
  }
}

function unique(this: Run, items: JsonValue): boolean {
  const seen = new Set<string>()
  return (items as JsonValue[]).every((item, index) => seen.add(this.identity(item)).size > index)
}

function isMultiple(value: number, divisor: number): boolean {
  if (Number.isInteger(divisor)) return value % divisor === 0
  const quotient = value / divisor
  return Math.abs(quotient - Math.round(quotient)) <= Math.abs(quotient) * 2 * Number.EPSILON
}

/**
 * Ajv's own `uniqueItems` is quadratic, its equality calls any `valueOf` or `toString` in the data,
 * and its `multipleOf` finds 0.07 no multiple of 0.01.
 */
function ownKeywords(refCount: number): (FuncKeywordDefinition & { keyword: string })[] {
  const meter: Check = function (value) {
    return this.visit(value, refCount)
  }
  return [
    { keyword: 'const', compile: (only: JsonValue) => among([only]) },
    { keyword: 'enum', compile: among },
    { keyword: 'uniqueItems', type: 'array', compile: (wanted: boolean) => (wanted ? unique : () => true) },
    {
      keyword: 'multipleOf',
      type: 'number',
      compile: (divisor: number) => (value: number) => isMultiple(value, divisor),
    },
    { keyword: REF_METER, before: '$ref', compile: () => meter },
  ]
}

/** Ajv notes evaluated properties in an ordinary object, where `constructor` would always seem to be noted. */
function withBareNotes(code: string): string {
  return code.replace(/"(?:\\.|[^"\\])*"|(\bprops\d+ = (?:props\d+ \|\| )?)\{\}/g, (literal, assignment?: string) =>
    assignment ? `${assignment}Object.create(null)` : literal,
  )
}

/** Ajv's `contains` keeps an error for every item that does not match, and copies them all at each `$ref`. */
function forgetMisses(contains: CodeKeywordDefinition): void {
  const generate = contains.code
  contains.code = (context) => {
    const checkItem = context.subschema.bind(context)
    context.subschema = (...args) => {
      const checked = checkItem(...args)
      context.reset()
      return checked
    }
    generate(context)
  }
}

function createAjv({ dialect, patterns, refCount }: PreparedSchema, currentRun: () => Run): Ajv {
  const patternOf = (source: string) => {
    const matches = patterns.get(source)!
    // Ajv tells patterns apart by their string form.
    return { test: (text: string) => matches(text, currentRun()), toString: () => source }
  }
  const regExp = Object.assign(patternOf, { code: 'linearPattern' })
  const options: Options = {
    ...OPTIONS,
    // The unrolled form of `required` lets a property with an empty name be missing.
    loopRequired: 1,
    verbose: true,
    passContext: true,
    formats: knownFormats(),
    code: { regExp, process: withBareNotes },
  }
  const ajv =
    dialect === 'draft-07' ? new (library('ajv').Ajv)(options) : new (library('ajv/dist/2020.js').Ajv2020)(options)
  forgetMisses(ajv.getKeyword('contains') as CodeKeywordDefinition)
  for (const definition of ownKeywords(refCount)) {
    ajv.removeKeyword(definition.keyword).addKeyword({ ...definition, errors: false })
  }
  return ajv
}

/** A validator of arguments, which reports the first fault it meets. */
export function compileFullSchema(prepared: PreparedSchema): (value: JsonValue) => string[] | undefined {
  let validate: { call(run: Run, value: JsonValue): unknown; errors?: ErrorObject[] | null }
  let run: Run | undefined
  try {
    validate = createAjv(prepared, () => run!).compile(prepared.schema)
  } catch (error) {
    throw new JsonSchemaError([`schema cannot be compiled: ${describeThrown(error).message}`])
  }
  return (value) => {
    try {
      // The last error is the outermost; any before it come from the branches of a union.
      return validate.call((run = new Run()), value) ? undefined : [wordError(validate.errors!.at(-1)!, value)]
    } catch (error) {
      if (!(error instanceof RangeError)) throw error
      return [
        violationAt(ARGUMENTS_ROOT, 'is too complex to check against this schema; send a smaller or flatter value'),
      ]
    } finally {
      // Errors point into the value, which must not outlive its call.
      validate.errors = null
      run = undefined
    }
  }
}

/** A yes-or-no test for a schema of the strict subset. */
export function compileSubset(schema: JsonSchemaNode): (value: JsonValue) => boolean {
  return new (library('ajv').Ajv)(OPTIONS).compile(schema)
}
