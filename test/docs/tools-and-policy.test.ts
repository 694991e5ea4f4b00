import { expect, test } from 'vitest'
import { codeBlocks, projectOf, runExamples, typeErrors } from '../support/docs.ts'

test.each([
  ['docs/tools.md', ['call.js', 'try-tools.js']],
  ['docs/policy.md', ['policy-demo.js', 'scopes-demo.js']],
])('the examples of %s are well typed and print what the page shows', async (page, scripts) => {
  const project = projectOf(page)
  const code = codeBlocks(page).filter(({ language }) => ['ts', 'js', 'yaml'].includes(language))
  expect(code.filter(({ file }) => !file)).toEqual([])
  expect(typeErrors(code.filter(({ language }) => language === 'ts').map(({ file }) => project.path(file)))).toBe('')
  expect(await runExamples(page, project)).toEqual(scripts)
})
