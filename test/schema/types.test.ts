import { mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { expect, onTestFinished, test } from 'vitest'
import { renderToolsSdk } from '../../dist/shared/contract/index.js'
import { typeErrors } from '../support/docs.ts'

test('arguments and values get their types from their schemas', () => {
  expect(typeErrors([join(import.meta.dirname, 'inference.types.ts')])).toBe('')
})

test('the Code Mode declarations compile, whatever the names and descriptions', () => {
  const description = '*/ not code /* \n```\n\u2028 **// @ts-ignore *'
  const properties = { 'a"\u2028b': { type: 'string', enum: ['*/', '"\n'], description }, count: { type: 'integer' } }
  const sdk = renderToolsSdk([
    {
      name: 'my-tool',
      description,
      parameters: { type: 'object', properties, required: ['count'] },
      output: { type: 'array', items: { oneOf: [{ type: 'string' }, { type: 'null' }] } },
    },
    { name: 'constructor', description: '', parameters: { minProperties: 1 }, output: {} },
  ])
  const [, declarations, after] = sdk.split(/^```.*$/m)
  expect(after).toBe('')
  const directory = mkdtempSync(join(tmpdir(), 'toolfleet-sdk-'))
  onTestFinished(() => rmSync(directory, { recursive: true }))
  const file = join(directory, 'program.mts')
  const program = `
    export const lines: (string | null)[] = await tools['my-tool']({ count: 1 })
    // @ts-expect-error
    await tools['my-tool']({ count: '1' })`
  writeFileSync(file, declarations + program)
  expect(typeErrors([file])).toBe('')
})
