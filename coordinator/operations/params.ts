import { didYouMean } from '../../shared/text/did-you-mean.ts'
import { SetupError } from '../../shared/setup-error.ts'

/** One parameter, as the JSON Schema that the OpenAPI document shows. */
export type Param = { description: string } & (
  | { type: 'string'; enum?: readonly string[] }
  | { type: 'integer'; minimum: number; maximum: number }
  | { type: 'boolean' }
)

export type ParamSpecs = Record<string, Param>

type ValueOf<P> = P extends { enum: readonly (infer Choice)[] }
  ? Choice
  : P extends { type: 'integer' }
    ? number
    : P extends { type: 'boolean' }
      ? boolean
      : string

export type Params<Specs> = { -readonly [Name in keyof Specs]?: ValueOf<Specs[Name]> | undefined }

/** A request that cannot be met, with the HTTP status that says why. Commands print it as they do a usage error. */
export class RequestError extends SetupError {
  readonly status: number

  constructor(status: number, message: string) {
    super(message)
    this.status = status
  }
}

/** Takes values as JSON or as the text of a URL. An unknown name is refused: a misspelt filter would match too much. */
export function readParams<Specs extends ParamSpecs>(specs: Specs, given: object): Params<Specs> {
  const entries = Object.entries(given).filter(([, value]) => value !== undefined)
  return Object.fromEntries(
    entries.map(([name, value]) => {
      if (Object.hasOwn(specs, name)) return [name, readParam(name, specs[name]!, value)]
      throw new RequestError(400, `Unknown parameter ${JSON.stringify(name)}. ${didYouMean(name, Object.keys(specs))}`)
    }),
  ) as Params<Specs>
}

function readParam(name: string, spec: Param, value: unknown): unknown {
  const refuse = (expected: string) => new RequestError(400, `"${name}" must be ${expected}.`)
  if (spec.type === 'boolean') {
    if (value === true || value === 'true') return true
    if (value === false || value === 'false') return false
    throw refuse('true or false')
  }
  if (spec.type === 'integer') {
    const number = (typeof value === 'string' && /^\d+$/.test(value) ? Number(value) : value) as number
    if (Number.isInteger(number) && number >= spec.minimum && number <= spec.maximum) return number
    throw refuse(`a whole number from ${spec.minimum} to ${spec.maximum}`)
  }
  if (spec.enum && !spec.enum.includes(value as string)) throw refuse(`one of ${spec.enum.join(', ')}`)
  if (typeof value !== 'string' || value === '') throw refuse('text that is not empty')
  return value
}
