import { execFileSync } from 'node:child_process'
import { nkeys } from 'nats'

const UNLIMITED = { subs: -1, data: -1, payload: -1 }

function jwt(issuer, subject, nats: object): string {
  const encode = (part) => Buffer.from(JSON.stringify(part)).toString('base64url')
  const claims = {
    iat: 1,
    iss: issuer.getPublicKey(),
    sub: subject.getPublicKey(),
    name: 'test',
    nats: { ...nats, version: 2 },
  }
  const signed = `${encode({ typ: 'JWT', alg: 'ed25519-nkey' })}.${encode(claims)}`
  return `${signed}.${Buffer.from(issuer.sign(Buffer.from(signed))).toString('base64url')}`
}

/** A fresh operator with one account: the broker's config, and the `.creds` file of one user. */
export function createOperator() {
  const [operator, account, user] = [nkeys.createOperator(), nkeys.createAccount(), nkeys.createUser()]
  const accountJwt = jwt(operator, account, { type: 'account', limits: { ...UNLIMITED, conn: -1 } })
  const block = (name, text) => `-----BEGIN ${name}-----\n${text}\n------END ${name}------\n`
  return {
    config: `operator: ${jwt(operator, operator, { type: 'operator' })}
      resolver: MEMORY
      resolver_preload: { ${account.getPublicKey()}: ${accountJwt} }`,
    creds: [
      block('NATS USER JWT', jwt(account, user, { type: 'user', ...UNLIMITED })),
      block('USER NKEY SEED', Buffer.from(user.getSeed()).toString()),
    ].join('\n'),
  }
}

/** A self-signed certificate for loopback, which is also its own authority. */
export function createCertificate(cert: string, key: string): void {
  const options = '-x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 1 -subj /CN=localhost'
  const names = 'subjectAltName=DNS:localhost,IP:127.0.0.1'
  execFileSync('openssl', ['req', ...options.split(' '), '-addext', names, '-out', cert, '-keyout', key], {
    stdio: 'pipe',
  })
}
