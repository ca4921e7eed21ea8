// Package syntax parses Lua 5.1 into a tree whose names are resolved.
//
// gopher-lua's parser reads a later dialect, in which goto is a keyword, and
// words its errors differently; clients see those errors.
package syntax

// Variable is one declaration of a local.
type Variable struct {
	Name  string
	Owner *Function
	// Value is what it is declared with, if that is an expression of its own.
	Value Expr
	// Assigned is set if it changes later, and Captured if another function uses it.
	Assigned, Captured bool
}

// Expr is an expression.
type Expr interface{ expr() }

type isExpr struct{}

func (isExpr) expr() {}

// The expressions. A Line is where an error in the operation is reported.
type (
	Nil    struct{ isExpr }
	Vararg struct{ isExpr }
	Bool   struct {
		isExpr
		Value bool
	}
	Number struct {
		isExpr
		Value float64
	}
	String struct {
		isExpr
		Value string
	}
	Local struct {
		isExpr
		*Variable
	}
	Global struct {
		isExpr
		Name string
		Line int
	}
	Index struct {
		isExpr
		Table, Key Expr
		Line       int
	}
	// Call with a Method looks it up in Callee, and passes that first.
	Call struct {
		isExpr
		Callee Expr
		Method string
		Args   []Expr
		Line   int
	}
	// Paren keeps only the first of several values, and cannot be assigned to.
	Paren struct {
		isExpr
		Inner Expr
	}
	Unary struct {
		isExpr
		Op      string
		Operand Expr
		Line    int
	}
	Binary struct {
		isExpr
		Op          string
		Left, Right Expr
		Line        int
	}
	Table struct {
		isExpr
		Fields []Field
	}
	// Function has a Line of 0 if it is a whole chunk.
	Function struct {
		isExpr
		Params []*Variable
		// Arg is the table named arg, which a Variadic function has unless it
		// UsesVararg.
		Arg                  *Variable
		Variadic, UsesVararg bool
		Body                 []Stmt
		Line                 int
	}
)

// Field is part of a Table. One without a Key takes the next position.
type Field struct {
	Key, Value Expr
	Line       int
}

// Stmt is a statement.
type Stmt interface{ stmt() }

type isStmt struct{}

func (isStmt) stmt() {}
func (*Call) stmt()  {}

// The statements, besides Call.
type (
	Break   struct{ isStmt }
	Declare struct {
		isStmt
		Variables []*Variable
		Values    []Expr
	}
	// DeclareFunction's Variable is visible inside its Function.
	DeclareFunction struct {
		isStmt
		Variable *Variable
		Function *Function
	}
	Assign struct {
		isStmt
		Targets, Values []Expr
		Line            int
	}
	Do struct {
		isStmt
		Body []Stmt
	}
	If struct {
		isStmt
		Branches []Branch
		Else     []Stmt
	}
	While struct {
		isStmt
		Branch
		Line int
	}
	Repeat struct {
		isStmt
		Branch
		Line int
	}
	CountedFor struct {
		isStmt
		Variable *Variable
		// Range is the start, the limit and the step.
		Range [3]Expr
		Body  []Stmt
		Line  int
	}
	GenericFor struct {
		isStmt
		Variables []*Variable
		Values    []Expr
		Body      []Stmt
		Line      int
	}
	Return struct {
		isStmt
		Values []Expr
	}
)

// Branch is a condition and the statements that it guards.
type Branch struct {
	Condition Expr
	Body      []Stmt
}
