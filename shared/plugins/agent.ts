import type { ToolAgent } from '../contract/types.ts'

/** Gives `target` what a tool reads on `exec.agent`. Secrets are not enumerable, so logging an agent shows none. */
export function describeAgent<T extends object>(
  target: T,
  { id, cwd, meta, secrets }: Pick<ToolAgent, 'id' | 'meta' | 'secrets'> & { cwd: string },
): T & ToolAgent {
  const session = Object.freeze({ id, header: Object.freeze({ id, cwd }) })
  return Object.defineProperties(target, {
    id: { value: id, enumerable: true },
    session: { value: session, enumerable: true },
    meta: { value: meta, enumerable: true },
    secrets: { value: secrets },
  }) as T & ToolAgent
}

/** A shorter secret would blot out ordinary words. */
const MIN_SECRET_LENGTH = 4

export function withoutSecrets(text: string, agent: Pick<ToolAgent, 'secrets'> | undefined): string {
  let clean = text
  for (const secret of Object.values(agent?.secrets ?? {})) {
    if (secret.length >= MIN_SECRET_LENGTH) clean = clean.replaceAll(secret, '[secret]')
  }
  return clean
}
