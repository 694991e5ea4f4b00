import type { JsonValue } from '../../json/lossless.ts'
import type { JsonSchemaNode, ObjectJsonSchema, ValueSchemaAnnotations } from './subset.ts'

interface ScalarSpec<Type, Value> extends ValueSchemaAnnotations {
  type: Type
  enum?: readonly Value[]
  const?: Value
}

export type StringValueSchemaSpec = ScalarSpec<'string', string>
export type NumberValueSchemaSpec = ScalarSpec<'number', number>
export type IntegerValueSchemaSpec = ScalarSpec<'integer', number>
export type BooleanValueSchemaSpec = ScalarSpec<'boolean', boolean>
export type NullValueSchemaSpec = ScalarSpec<'null', null>

export interface ArrayValueSchemaSpec extends ValueSchemaAnnotations {
  type: 'array'
  items?: ValueSchemaSpec
}

export interface ObjectValueSchemaSpec extends ValueSchemaAnnotations {
  type: 'object'
  properties?: ParameterSchemaSpec
  /** Has no default, so that no object is open by accident. */
  additionalProperties: boolean
}

/** Any lossless JSON. */
export interface JsonValueSchemaSpec extends ValueSchemaAnnotations {
  type: 'json'
}

/** A value must match exactly one branch. */
export interface OneOfValueSchemaSpec extends ValueSchemaAnnotations {
  oneOf: readonly [ValueSchemaSpec, ValueSchemaSpec, ...ValueSchemaSpec[]]
}

export type ValueSchemaSpec =
  | StringValueSchemaSpec
  | NumberValueSchemaSpec
  | IntegerValueSchemaSpec
  | BooleanValueSchemaSpec
  | NullValueSchemaSpec
  | ArrayValueSchemaSpec
  | ObjectValueSchemaSpec
  | JsonValueSchemaSpec
  | OneOfValueSchemaSpec

export type ParameterPropertySpec = ValueSchemaSpec & { required?: true }
export type ParameterSchemaSpec = { [key: string]: ParameterPropertySpec; [key: symbol]: never }

export interface ParameterJsonSchema extends ObjectJsonSchema {
  properties: Record<string, JsonSchemaNode>
}

interface ScalarValues {
  string: string
  number: number
  integer: number
  boolean: boolean
  null: null
}

/** A tuple as long as the nesting so far. Inference stops at 16 levels, before the compiler gives up. */
type Levels = 0[]

type ValueOf<Spec, Above extends Levels> = Above['length'] extends 16
  ? JsonValue
  : Spec extends { type: infer Type extends keyof ScalarValues }
    ? Narrowed<Spec, ScalarValues[Type]>
    : Spec extends { oneOf: readonly (infer Branch)[] }
      ? ValueOf<Branch, [...Above, 0]>
      : Spec extends { type: 'array' }
        ? (Spec extends { items: infer Item } ? ValueOf<Item, [...Above, 0]> : JsonValue)[]
        : Spec extends { type: 'object' }
          ? ObjectOf<Spec, [...Above, 0]>
          : Spec extends { type: 'json' }
            ? JsonValue
            : never

type Narrowed<Spec, Wide> = Spec extends { const: infer Only } | { enum: readonly (infer Choice)[] }
  ? Spec extends { const: unknown }
    ? Only
    : Choice
  : Wide

type ObjectOf<Spec, Above extends Levels> = Spec extends { properties: infer Members }
  ? MembersOf<Members, Above> & (Spec extends { additionalProperties: true } ? Record<string, JsonValue> : unknown)
  : Record<string, Spec extends { additionalProperties: true } ? JsonValue : never>

type MembersOf<Members, Above extends Levels> = Flat<
  {
    -readonly [Key in keyof Members & string as Members[Key] extends { required: true } ? Key : never]: ValueOf<
      Members[Key],
      Above
    >
  } & {
    -readonly [Key in keyof Members & string as Members[Key] extends { required: true } ? never : Key]?: ValueOf<
      Members[Key],
      Above
    >
  }
>

type Flat<Shape> = { [Key in keyof Shape]: Shape[Key] } & {}

/** The type of the values that a value schema accepts. */
export type InferValue<Spec> = ValueOf<Spec, []>
/** The type of the arguments that a parameter map accepts. */
export type InferArgs<Spec> = MembersOf<Spec, []>
