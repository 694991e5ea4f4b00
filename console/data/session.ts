import { createContext } from 'preact'
import { useContext } from 'preact/hooks'
import type { Identity } from '../../coordinator/doors/http/types.ts'
import type { Client } from './client.ts'

export interface Session {
  client: Client
  identity: Identity
}

export const SessionContext = createContext<Session | undefined>(undefined)

export const useSession = () => useContext(SessionContext)!
