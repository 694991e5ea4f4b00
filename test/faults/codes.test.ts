import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { FAILURE_CODES } from 'toolfleet'
import { expect, test } from 'vitest'
import { REPOSITORY } from '../support/project.ts'

test('the docs list every error code, and say truly whether its tool ran', () => {
  const page = readFileSync(join(REPOSITORY, 'docs/guarantees.md'), 'utf8')
  const rows = [...page.matchAll(/^\| `([A-Z_]+)` \| (no|yes|maybe) \|/gm)].map(([, code, ran]) => [code, ran])
  const codes = Object.entries(FAILURE_CODES).map(([code, { ran }]) => [code, ran])
  expect(Object.fromEntries(rows)).toEqual(Object.fromEntries(codes))
})
