import type { ValidateFunction } from 'ajv'

/** Generated from `schema.ts` by `scripts/build.js`, because importing Ajv and compiling would slow every start. */
export const validate: ValidateFunction
