/** How providers word each cause. Case and punctuation do not count, and `*` stands for a few words. */

const lines = (text: string): ReadonlyArray<string> =>
  text.split(/[|\n]/).map((phrase) => phrase.trim()).filter(Boolean)

/** Money, which no wait brings back, whatever wait is stated beside it. */
export const noCredit = lines(`
  credit balance | insufficient balance | insufficient credit | insufficient fund | insufficient account balance
  balance is insufficient | balance is too low | not enough balance | not enough credit | out of credit | no credits
  negative balance | positive balance | used all available credits | credits * exhausted | credits * depleted
  exhausted * balance | depleted your * credits | spend limit | spending limit | spend cap | spending cap
  please recharge | in arrears | unpaid invoice | past invoices | billing * not active | billing * is disabled
  billing to be enabled | billing hard limit | budget has been exceeded | budget exceeded | exceeded * budget
  extra usage is required | out of extra usage | requires more credits | purchase * credits | top up your
  payment method is required | add a payment method to continue | account * overdue | trial * expired | trial * ended
  subscription * expired | plan * expired | hard billing limit
  no resource package | 余额不足 | 额度不足 | 欠费 | 请充值 | 套餐已到期`)

/** An allowance that comes back some day, or a throttle if a wait is stated. */
export const noQuota = lines(`
  usage limit | usage quota | key limit exceeded | per day | daily * limit | daily * quota | daily * allocation
  weekly * limit | monthly * limit | monthly * quota | per month | calls month | free tier * exhausted
  free quota * exhausted | quota * used up | exceeded your current quota | call volume quota 
  quota * exhausted | out of quota | insufficient quota | no quota | premium request * allowance | 额度已用尽 | 额度已用完
  exhausted * quota | individual quota reached | 使用上限 | 调用上限 | 今日 * 上限 | 每日 * 上限`)

export const throttled = lines(`
  rate limit * exceeded | rate limit * reached | rate limited | rate exceeded | too many requests | throttl
  concurrency limit | too many concurrent | request limit reached | qps limit | 请求过于频繁 | 并发数过高 | 频率过高 | 速率限制`)

export const overloaded = lines(`
  overloaded | capacity exceeded | no capacity | at capacity | over capacity | out of capacity | insufficient capacity
  capacity * temporarily exceeded | high demand | high traffic | heavy load | server is busy | server busy
  service is too busy | model * too busy | is currently loading | loading model | model is not ready | warming up
  scaling up | scaled to zero | no instances available | queue is full | all slots are busy | 负载已饱和 | 系统繁忙 | 访问量过大`)

export const tooLong = lines(`
  maximum context length | context length * exceed | exceed * context length | than * context length | context window
  context size | context limit | context overflow | context * is full | prompt * too long | input * too long
  messages * too long | input token * exceed | input length * exceed | range of input length | too many tokens
  too many input tokens | token limit exceeded | exceed * model token limit | exceeds token limit
  maximum prompt length | prompt token count * exceeds | maximum model length | reduce the length of the messages
  tokens max_new_tokens must be | inputs must have less than * tokens | exceeds the maximum number of tokens
  context * overflows | larger context length | greater than * context | longer than * maximum * length
  max seq len | maximum sequence length | max model len | too large for model with * context | conversation * too long
  prompt * exceeds * limit | prompt exceeds max length | total * tokens * exceed
  input token count * only supports | 上下文 * 超 | 输入 * 过长`)

/** An output limit that is too high for the model, whatever the prompt. */
export const limitTooHigh = lines("max tokens must be less than | maximum output for this model")

export const blocked = lines(`
  content filter | content management policy | content policy | usage polic * flagged | flagged * usage polic
  safety system | safety filter | flagged * moderation | moderation * flagged | inappropriate content
  content exists risk | considered high risk | sensitive content | violates usage guidelines | guardrail * blocked
  blocked by * guardrail | prohibited content | violat * usage polic | 敏感内容 | 敏感词 | 内容违规`)

export const badKey = lines(`
  api key not valid | api key expired | invalid api key | incorrect api key | invalid x api key | api key * leaked
  api key is invalid | missing api key | security token * invalid | security token * expired | token has expired
  no api key | api key * must be set | api key is missing | api key is required | 无效的令牌 | 令牌已过期`)

export const barred = lines(`
  organization has been disabled | organization has been restricted | account * deactivated | account * suspended
  location is not supported | not available in your region | unsupported countr | organization must be verified
  do not have access to the model | does not have access to model | not allowed to use * model
  not allowed to access model | not authorized to perform | api has not been used in project | use case details
  not available in your countr | model * requires * agreement | account * banned | 已被封禁`)

export const noModel = lines(`
  model identifier is invalid | not a valid model | invalid model | unknown model | no such model | model not exist
  model not found | model * does not exist | model * decommissioned | model * has been retired | no models loaded
  model * end of its life | model * no longer available | requested model is not supported | 模型不存在
  try pulling it first | deployment * does not exist | model * is not registered`)

/** A model that nothing serves. Under a 5xx the same words tell of an outage. */
export const notServed = lines(`
  endpoint * is not running | endpoint is paused | endpoint * has been stopped | model * not found | no allowed providers
  model * has been deprecated | model * no longer supported | model is not loaded | model * not deployed
  unsupported model | failed to find model`)

export const badCall = lines(`
  invalid sequence as part of ToolUse | failed to call a function | error parsing tool call
  failed to parse tool call | tool call validation failed | malformed function call`)

export const badOutput = lines(`
  model produced invalid content | model generated invalid unicode | failed to generate json | failed to validate json
  model output could not be parsed | model generated output that could not be parsed`)

/** What local servers say, under a 500, of a request or a set-up that can never work. */
export const neverWorks = lines(`
  requires --jinja | requires more system memory | does not support tools | does not support chat
  image input is not supported | conversation roles must alternate | unknown model architecture
  unexpected endpoint | does not support thinking | does not support generate | does not support embeddings
  does not support image | does not support vision | missing data required for image | audio input is not supported
  failed to parse grammar | json schema conversion failed | input * too large to process | provider not provided
  error rendering prompt | only user and assistant roles | system message must be at the beginning
  prefill is incompatible | unsupported params error`)

/** What a server says of its own passing fault, under a status that would blame the request. */
export const passing = lines(`
  temporarily unavailable | try again later | retry later | try your request again | please retry your request
  internal server error | an internal error | unexpected error during processing | connection reset | connection refused
  model has crashed | model unloaded | degraded function | operation was aborted | another request * in progress
  encountered a server error | server had an error | failed to get response from | no models provided
  upstream response was not valid | upstream * timed out | upstream * timeout | could not reach * upstream
  请稍后重试 | 请稍后再试`)

export const unauthenticated = lines(`
  authentication error | authentication fail | login fail | unable to locate credentials | could not load credentials
  default credentials were not found | invalid access token | access token invalid`)

export const malformed = lines(`
  bad request error | invalid param | unsupported param | unknown param | invalid argument | is a required property
  field required | field * is required | missing required | extra inputs are not permitted | invalid image
  failed to decode image | unsupported content | invalid message | invalid role | invalid schema | invalid json schema
  expecting property name | messages * must not be empty | 参数错误 | 参数有误`)
