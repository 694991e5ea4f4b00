import type { ServingOptions } from '../keep-serving.ts'
import { protectedStdio, rerunProtected } from '../protected-stdio.ts'
import type { AgentOptions } from '../with-agent.ts'

export async function run(options: AgentOptions & ServingOptions & { protected?: boolean }): Promise<number | void> {
  if (!options.protected) return rerunProtected('--protected')

  const [{ serveMcp }, { keepServing }, { withAgent }] = await Promise.all([
    import('../../coordinator/index.ts'),
    import('../keep-serving.ts'),
    import('../with-agent.ts'),
  ])
  return withAgent(options, async (fleet, agent) => {
    const connection = await serveMcp(fleet, { agent, ...protectedStdio() })
    await Promise.race([connection.ended, keepServing(fleet, options)])
    await connection.close()
  })
}
