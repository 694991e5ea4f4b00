/** What a running tool on a thread asks of its coordinator, under the topic `jobs`. */
export interface JobRequest {
  op: 'confirm' | 'list' | 'get' | 'read' | 'kill' | 'wait'
  id?: string
  /** Whether it acts as the agent of its call. Otherwise it reaches only the jobs that have no owner. */
  asAgent?: boolean
  reason?: string | undefined
  timeoutMs?: number
}
