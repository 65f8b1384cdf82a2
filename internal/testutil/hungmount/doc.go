// Package hungmount gives a test a directory whose file system can hang, as NFS does when its server is away.
package hungmount
