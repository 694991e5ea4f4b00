import { isJsonValue, type JsonValue } from '../json/lossless.ts'
import { isPlainObject } from '../json/plain.ts'
import { JsonSchemaError } from './errors.ts'
import { compileFullSchema, compileSubset } from './full-schema/ajv.ts'
import { prepareSchema, SAFE_NODE_COUNT } from './full-schema/prepare.ts'
import { constraintsText } from './schema/canonical.ts'
import { assertSupportedJsonSchema, isSupportedJsonSchema, type JsonSchemaNode } from './schema/subset.ts'
import { firstViolations } from './schema/violations.ts'
import { ARGUMENTS_ROOT } from './schema/wording.ts'

/** Gives undefined for a valid value. The value must already be lossless JSON within the depth limit. */
export type Validator = (value: JsonValue) => string[] | undefined

/** Loading Ajv costs as much as walking thousands of small values, so a one-off call never pays for it. */
const WALKS_BEFORE_COMPILING = 16

/** Validators live as long as some tool holds them. */
const validators = new Map<string, WeakRef<Validator>>()
const collected = new FinalizationRegistry<string>((key) => {
  if (!validators.get(key)?.deref()) validators.delete(key)
})

/** `create` gets its own copy of the schema as JSON, so an author who later changes theirs affects no other tool. */
function shared(schema: unknown, root: string, create: (constraints: string) => Validator): Validator {
  const constraints = constraintsText(schema)
  const key = root + constraints
  let validator = validators.get(key)?.deref()
  if (!validator) {
    validator = create(constraints)
    validators.set(key, new WeakRef(validator))
    collected.register(validator, key)
  }
  return validator
}

/** Ajv skips a property named `__proto__`, does not require one with an empty name, and overflows the stack on a huge schema. */
function suitsAjv(constraints: string): boolean {
  return !/"(?:__proto__)?":/.test(constraints) && constraints.split('{').length <= SAFE_NODE_COUNT
}

function subsetValidator(constraints: string, root: string): Validator {
  const schema: JsonSchemaNode = JSON.parse(constraints)
  let accepts: ((value: JsonValue) => boolean) | undefined
  let walks = 0
  return (value) => {
    if (accepts === undefined && walks++ === WALKS_BEFORE_COMPILING && suitsAjv(constraints))
      accepts = compileSubset(schema)
    return accepts?.(value) ? undefined : firstViolations(schema, value, root)
  }
}

function fullValidator(constraints: string): Validator {
  const prepared = prepareSchema(JSON.parse(constraints))
  if (prepared.needsTrial) return compileFullSchema(prepared)
  let validate: Validator | undefined
  return (value) => (validate ??= compileFullSchema(prepared))(value)
}

/** Enforces a tool's `parameters`: JSON Schema draft-07 or 2020-12. Throws `JsonSchemaError` if it could not. */
export function argumentsValidator(parameters: unknown): Validator {
  if (!isPlainObject(parameters)) throw new JsonSchemaError(['schema must be a schema object'])
  if (!isJsonValue(parameters)) {
    throw new JsonSchemaError([
      'schema must be lossless JSON data (no undefined, functions, class instances or cycles)',
    ])
  }
  return shared(parameters, ARGUMENTS_ROOT, (constraints) =>
    isSupportedJsonSchema(JSON.parse(constraints))
      ? subsetValidator(constraints, ARGUMENTS_ROOT)
      : fullValidator(constraints),
  )
}

/** Enforces a tool's `output.schema`. Throws `JsonSchemaError` if it is outside the strict subset. */
export function outputValidator(schema: unknown): Validator {
  assertSupportedJsonSchema(schema)
  return shared(schema, 'value', (constraints) => subsetValidator(constraints, 'value'))
}
