/** Calls and types that mean the same in Effect 4, but are written in another shape. */
import ts from "typescript"

const { factory } = ts

/** Makes a reference to a member of Effect 4, in the module of the member that is being reshaped. */
type Refer = (member: string) => ts.Expression

/** `calls` are the argument lists that follow the member, in order. Undefined leaves them as they are. */
type Reshape = (calls: ReadonlyArray<ts.CallExpression>, refer: Refer) => ts.Expression | undefined

const call = (callee: ts.Expression, args: ReadonlyArray<ts.Expression>, types?: ReadonlyArray<ts.TypeNode>) =>
  factory.createCallExpression(callee, types, args)

const takesArray = (member: string): Reshape => ([first], refer) =>
  call(refer(member), [factory.createArrayLiteralExpression(first!.arguments)])

const isCheck = (member: string): Reshape => ([first], refer) =>
  call(refer("check"), [call(refer(member), first!.arguments)])

const comparesToZero = (member: string): Reshape => ([first], refer) =>
  call(refer("check"), [call(refer(member), [factory.createNumericLiteral(0), ...first!.arguments])])

const objectOf = (fields: Readonly<Record<string, ts.Expression>>): ts.Expression =>
  factory.createObjectLiteralExpression(
    Object.entries(fields).map(([name, value]) => factory.createPropertyAssignment(name, value))
  )

const fieldOf = (object: ts.Expression | undefined, name: string): ts.Expression | undefined => {
  const field = object !== undefined && ts.isObjectLiteralExpression(object)
    ? object.properties.find((field) =>
      field.name !== undefined && ts.isIdentifier(field.name) && field.name.text === name
    )
    : undefined
  return field && (ts.isPropertyAssignment(field) ? field.initializer : factory.createIdentifier(name))
}

/** For each member, how many argument lists it is given, and its shape on Effect 4. */
export const reshapedCalls: Readonly<Record<string, readonly [lists: number, Reshape]>> = {
  "Context.Reference": [2, ([, second], refer) => call(refer("Reference"), second!.arguments)],
  "Context.Tag": [2, ([id, types], refer) => call(call(refer("Service"), [], types!.typeArguments), id!.arguments)],
  "Effect.gen": [1, ([first], refer) => {
    const [self, body] = first!.arguments
    return body && call(refer("gen"), [objectOf({ self: self! }), body])
  }],
  "Effect.yieldNow": [1, (_, refer) => refer("yieldNow")],
  "Schema.between": [1, ([first], refer) => {
    const [minimum, maximum] = first!.arguments
    return call(refer("check"), [call(refer("isBetween"), [objectOf({ minimum: minimum!, maximum: maximum! })])])
  }],
  "Schema.finite": [1, isCheck("isFinite")],
  "Schema.greaterThan": [1, isCheck("isGreaterThan")],
  "Schema.int": [1, isCheck("isInt")],
  "Schema.Literal": [1, (calls, refer) => {
    const { arguments: args } = calls[0]!
    return args.length === 1 && !ts.isSpreadElement(args[0]!) ? undefined : takesArray("Literals")(calls, refer)
  }],
  "Schema.maxLength": [1, isCheck("isMaxLength")],
  "Schema.minLength": [1, isCheck("isMinLength")],
  "Schema.nonNegative": [1, comparesToZero("isGreaterThanOrEqualTo")],
  "Schema.pattern": [1, isCheck("isPattern")],
  "Schema.positive": [1, comparesToZero("isGreaterThan")],
  "Schema.Record": [1, ([first], refer) => {
    const [key, value] = ["key", "value"].map((name) => fieldOf(first!.arguments[0], name))
    return key && value && call(refer("Record"), [key, value])
  }],
  "Schema.TemplateLiteral": [1, takesArray("TemplateLiteral")],
  "Schema.Tuple": [1, takesArray("Tuple")],
  "Schema.Union": [1, takesArray("Union")]
}

type Types = ReadonlyArray<ts.TypeNode>

/** Types whose third parameter, the services, has moved. */
export const reshapedTypes: Readonly<Record<string, (first: Types, services: ts.TypeNode) => Types>> = {
  "Schedule.Schedule": (first, services) => [
    ...first,
    factory.createKeywordTypeNode(ts.SyntaxKind.NeverKeyword),
    services
  ],
  "Schema.Schema": (first, services) => [...first, services, services]
}
