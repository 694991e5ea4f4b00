import { expect, test } from 'vitest'
import { createProject } from '../support/project.ts'
import { APPROVAL_PROJECT, serveHttp, TOKENS } from './fixtures.ts'

const careful = TOKENS.map((token) => (token.operator ? token : { ...token, scope: 'careful' }))

test("only an operator's token answers an approval, once, and the audit log says whose it was", async () => {
  const project = createProject(APPROVAL_PROJECT({ http: { tokens: careful }, audit: { file: 'audit.jsonl' } }))
  const { ask, nextEvent } = await serveHttp(project)
  async function waiting() {
    await expect.poll(async () => (await ask('ops', 'GET /v1/approvals')).body.total, { timeout: 9000 }).toBe(1)
    return (await nextEvent('ops', 'approvals')).approvals[0]
  }

  const calling = ask('ann', 'POST /v1/tools/deploy', { target: 'prod' })
  const { id, ...shown } = await waiting()
  expect(shown).toMatchObject({ agent: 'http:ann', arguments: { target: 'prod' }, card: { title: 'Deploy to prod' } })
  for (const name of ['ann', 'backend']) expect((await ask(name, `POST /v1/approvals/${id}/approve`)).status).toBe(403)
  expect((await ask('ops', `POST /v1/approvals/${id}/approve`)).status).toBe(200)
  expect((await calling).body.value).toBe('deployed prod')
  expect((await ask('ops', `POST /v1/approvals/${id}/approve`)).status).toBe(404)

  const large = { target: 'x'.repeat(50_000) }
  const refused = ask('ann', 'POST /v1/tools/deploy', large)
  const brief = await waiting()
  expect(brief).toMatchObject({ omitted: true })
  expect((await ask('ops', `GET /v1/approvals/${brief.id}`)).body.arguments).toEqual(large)
  await ask('ops', `POST /v1/approvals/${brief.id}/reject`)
  expect((await refused).body.error.message).toBe('the user rejected tool "deploy"')

  const records = project
    .read('audit.jsonl')
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line))
  expect(records.filter(({ event }) => event === 'approval')).toMatchObject([
    { approval: id, outcome: 'allowed-once', by: 'http:ops' },
    { approval: brief.id, outcome: 'rejected', by: 'http:ops' },
  ])
})

test('a server with no operator token denies at once', async () => {
  const { ask } = await serveHttp(createProject(APPROVAL_PROJECT({ http: { tokens: careful.slice(0, 2) } })))
  expect((await ask('ann', 'POST /v1/tools/deploy', { target: 'x' })).body.error.message).toContain(
    'no approval channel',
  )
})
