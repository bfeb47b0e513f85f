// Amazon EKS clusters that work when `pulumi up` returns, and leave nothing when `pulumi destroy` returns.
package eksready
